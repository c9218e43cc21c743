#include "bindings/bindings.hpp"
#include "quality/appearance.hpp"

namespace facecov::bindings {
namespace {

Array<double> textures(const Array<std::uint8_t>& crops) {
  require_shape(crops, "crops", {kAny, kAny, kAny, 3});
  const std::size_t count = extent(crops, 0), height = extent(crops, 1), width = extent(crops, 2);
  return filled<double>(2 * count,
                        [&](double* out) {
                          for (std::size_t i = 0; i < count; ++i) {
                            const Texture texture =
                                measure_texture(crops.data() + 3 * width * height * i, width, height);
                            out[i] = texture.sharpness;
                            out[count + i] = texture.brightness;
                          }
                        })
      .reshape({py::ssize_t{2}, crops.shape(0)});
}

Array<float> appearances(const Array<std::uint8_t>& crops) {
  require_shape(crops, "crops", {kAny, kCropSide, kCropSide, 3});
  const std::size_t count = extent(crops, 0);
  return filled<float>(count * kAppearanceSize,
                       [&](float* out) {
                         for (std::size_t i = 0; i < count; ++i) {
                           describe_appearance(crops.data() + 3 * kCropSide * kCropSide * i,
                                               out + kAppearanceSize * i);
                         }
                       })
      .reshape({count, kAppearanceSize});
}

}  // namespace

void register_quality(py::module_ module) {
  module.def("texture", &textures, py::arg("crops"));
  module.def("appearance", &appearances, py::arg("crops"));
}

}  // namespace facecov::bindings
