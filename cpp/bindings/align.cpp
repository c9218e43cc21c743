#include <algorithm>
#include <vector>

#include "align/warp.hpp"
#include "bindings/bindings.hpp"
#include "common/parallel.hpp"

namespace facecov::bindings {
namespace {

using StridedBytes = py::array_t<std::uint8_t, 0>;

Array<double> fit_similarities(const Array<double>& points, const Array<double>& target) {
  require_shape(target, "target", {kAny, 2});
  require_shape(points, "points", {kAny, target.shape(0), 2});
  const std::size_t count = extent(points, 0), size = extent(target, 0);
  Array<double> maps({points.shape(0), py::ssize_t{2}, py::ssize_t{3}});
  double* out = maps.mutable_data();
  {
    py::gil_scoped_release unlocked;
    for (std::size_t i = 0; i < count; ++i) {
      const Affine map = fit_similarity(points.data() + 2 * size * i, target.data(), size);
      out = std::copy_n(std::initializer_list<double>{map.xx, map.xy, map.x0, map.yx, map.yy, map.y0}.begin(),
                        6, out);
    }
  }
  return maps;
}

void warp_batch(const std::vector<StridedBytes>& images, const Array<double>& maps, Array<std::uint8_t> out,
                bool mirrored, std::size_t threads) {
  const auto count = static_cast<py::ssize_t>(images.size());
  const py::ssize_t copies = mirrored ? 2 : 1;
  require_shape(maps, "transforms", {count, 2, 3});
  require_shape(out, "out", {count * copies, kAny, kAny, 3});
  std::vector<ImageView> views;
  std::vector<std::size_t> starts;  // of the runs of one image
  for (const auto& image : images) {
    if (views.empty() || !image.is(images[views.size() - 1])) starts.push_back(views.size());
    require_shape(image, "an image", {kAny, kAny, 3});
    views.push_back(
        {image.data(), image.shape(1), image.shape(0), image.strides(0), image.strides(1), image.strides(2)});
  }
  starts.push_back(views.size());
  const std::size_t width = extent(out, 2), height = extent(out, 1), bytes = 3 * width * height;
  std::uint8_t* pixels = out.mutable_data();

  py::gil_scoped_release unlocked;
  std::vector<Affine> to_canvases;
  std::vector<Canvas> canvases;
  for (std::size_t i = 0; i < views.size(); ++i) {
    const double* m = maps.data() + 6 * i;
    to_canvases.push_back({m[0], m[1], m[2], m[3], m[4], m[5]});
    canvases.push_back({pixels + i * static_cast<std::size_t>(copies) * bytes, width, height});
  }
  parallel_for(starts.size() - 1, threads, [&](std::size_t run, std::size_t) {
    const std::size_t first = starts[run], end = starts[run + 1];
    warp(views[first], &to_canvases[first], &canvases[first], end - first);
    for (std::size_t i = first; mirrored && i < end; ++i) mirror(canvases[i], canvases[i].pixels + bytes);
  });
}

}  // namespace

void register_align(py::module_ module) {
  module.def("fit_similarity", &fit_similarities, py::arg("points"), py::arg("target"));
  module.def("warp", &warp_batch, py::arg("images"), py::arg("transforms"), py::arg("out").noconvert(),
             py::kw_only(), py::arg("mirror") = false, py::arg("threads") = 1);
}

}  // namespace facecov::bindings
