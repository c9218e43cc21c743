#include <pybind11/complex.h>

#include <cmath>
#include <cstring>
#include <memory>
#include <vector>

#include "bindings/bindings.hpp"
#include "cascade/anchors.hpp"
#include "cascade/searches.hpp"

namespace facecov::bindings {
namespace {

// A face crosses as a row of doubles, in the order of Detection's members.
constexpr py::ssize_t kFaceColumns = 16;
static_assert(sizeof(Detection) == kFaceColumns * sizeof(double));
constexpr std::size_t kStrides[]{8, 16, 32}, kLevels = std::size(kStrides);

Array<double> as_rows(const Detections& faces) {
  Array<double> rows({static_cast<py::ssize_t>(faces.size()), kFaceColumns});
  if (!faces.empty()) std::memcpy(rows.mutable_data(), faces.data(), faces.size() * sizeof(Detection));
  return rows;
}

template <class Enum>
Enum named(const std::string& name, std::initializer_list<const char*> names) {
  const auto found = std::find(names.begin(), names.end(), name);
  if (found == names.end()) throw py::value_error("unknown choice: " + name);
  return static_cast<Enum>(found - names.begin());
}

// `outputs` are scores, YuNet's objectness, boxes, landmarks and a GPU's row numbers, each at every stride.
py::tuple decode(const std::string& name, const std::vector<Array<float>>& outputs, std::size_t width) {
  const auto decoder = named<Decoder>(name, {"yunet", "scrfd"});
  const std::size_t boxes = decoder == Decoder::kYunet ? 2 : 1, anchors = boxes + 2;
  const std::size_t kinds = outputs.size() / kLevels;
  if (outputs.size() % kLevels != 0 || kinds < anchors || kinds > anchors + 1 ||
      width < kStrides[kLevels - 1]) {
    throw py::value_error("these are not the outputs of " + name);
  }
  for (std::size_t i = 0; i < outputs.size(); ++i) {
    const std::size_t kind = i / kLevels;
    if (i < kLevels) require_shape(outputs[i], "scores", {kAny, kAny, 1});
    const py::ssize_t images = outputs[0].shape(0), rows = outputs[i % kLevels].shape(1);
    if (kind == anchors) {
      require_shape(outputs[i], "row numbers", {images, rows});
    } else {
      require_shape(outputs[i], "an output", {images, rows, kind < boxes ? 1 : kind == boxes ? 4 : 10});
    }
  }
  std::vector<std::int64_t> counts;
  Detections faces;
  {
    py::gil_scoped_release unlocked;
    std::vector<Level> levels(kLevels);
    for (std::size_t image = 0; image < extent(outputs[0], 0); ++image) {
      for (std::size_t level = 0; level < kLevels; ++level) {
        const std::size_t rows = extent(outputs[level], 1);
        const auto part = [&](std::size_t kind, std::size_t columns) {
          return kind < kinds ? outputs[kind * kLevels + level].data() + image * rows * columns : nullptr;
        };
        const float* objectness = decoder == Decoder::kYunet ? part(1, 1) : nullptr;
        levels[level] = {kStrides[level], rows, part(0, 1), objectness, part(boxes, 4), part(boxes + 1, 10),
                         part(anchors, 1)};
      }
      const Detections found = decode_anchors(decoder, levels, width);
      faces.insert(faces.end(), found.begin(), found.end());
      counts.push_back(static_cast<std::int64_t>(found.size()));
    }
  }
  return py::make_tuple(Array<std::int64_t>(static_cast<py::ssize_t>(counts.size()), counts.data()),
                        as_rows(faces));
}

Array<double> transforms_of(const std::vector<View>& views) {
  Array<double> transforms({views.size(), std::size_t{3}, std::size_t{3}});
  double* out = transforms.mutable_data();
  for (const View& view : views) {
    const Affine map = view.from_photo();
    for (const double entry : {map.xx, map.xy, map.x0, map.yx, map.yy, map.y0, 0.0, 0.0, 1.0}) *out++ = entry;
  }
  return transforms;
}

// Belongs to one thread at a time.
std::unique_ptr<Searches> start(const Array<std::int32_t>& sizes, const Array<double>& boxes,
                                const std::string& policy, bool assume_face, bool aligned, bool trim,
                                std::size_t most_pixels) {
  require_shape(sizes, "sizes", {kAny, 2});
  require_shape(boxes, "boxes", {sizes.shape(0), 4});
  Task task{0, 0, {}, named<Policy>(policy, {"dominant", "largest", "center", "only"}), assume_face};
  std::vector<Task> tasks;
  for (std::size_t i = 0; i < extent(sizes, 0); ++i) {
    const double* box = boxes.data() + 4 * i;
    const bool given = std::all_of(box, box + 4, [](double value) { return std::isfinite(value); });
    task.width = sizes.data()[2 * i], task.height = sizes.data()[2 * i + 1];
    task.box = given ? std::optional(Box{box[0], box[1], box[2], box[3]}) : std::nullopt;
    if (task.width < 1 || task.height < 1) throw py::value_error("a photo must have a width and a height");
    tasks.push_back(task);
  }
  py::gil_scoped_release unlocked;
  return std::make_unique<Searches>(tasks, SearchOptions{aligned, trim, most_pixels});
}

py::tuple views(const Searches& searches) {
  const Batch& batch = searches.batch();
  std::vector<double> scales;
  for (const View& view : batch.views) scales.push_back(view.scale);
  return py::make_tuple(batch.photos, scales, transforms_of(batch.views),
                        std::pair(batch.size.width, batch.size.height));
}

void answer(Searches& searches, const Array<std::int64_t>& counts, const Array<double>& faces) {
  require_shape(counts, "counts", {static_cast<py::ssize_t>(searches.batch().views.size())});
  require_shape(faces, "faces", {kAny, kFaceColumns});
  py::gil_scoped_release unlocked;
  const double *row = faces.data(), *end = row + faces.size();
  if (!std::all_of(row, end, [](double value) { return std::isfinite(value); })) {
    throw py::value_error("faces must be finite");
  }
  std::vector<Detections> found(extent(counts, 0));
  for (std::size_t view = 0; view < found.size(); ++view) {
    const std::int64_t count = counts.data()[view];
    if (count < 0 || count > (end - row) / kFaceColumns) throw py::value_error("counts do not fit the faces");
    found[view].resize(static_cast<std::size_t>(count));
    for (Detection& face : found[view]) {
      std::memcpy(static_cast<void*>(&face), row, sizeof face);
      row += kFaceColumns;
    }
  }
  searches.answer(std::move(found));
}

py::tuple outcomes(const Searches& searches) {
  constexpr const char* kNames[]{"found",          "no face",        "main face unclear",
                                 "several people", "similar sizes",  "face too small",
                                 "bad box",        "crop too small", "empty crop"};
  constexpr double kNan = NAN;
  const Point nowhere(kNan, kNan);
  const Detection none{kNan, nowhere, kNan, kNan, kNan, {nowhere, nowhere, nowhere, nowhere, nowhere}};
  std::vector<const char*> verdicts;
  std::vector<std::size_t> counts;
  Detections leaders;
  for (std::size_t photo = 0; photo < searches.size(); ++photo) {
    const Survey& survey = searches.survey(photo);
    verdicts.push_back(kNames[static_cast<int>(survey.verdict)]);
    leaders.push_back(survey.leader.value_or(none));
    counts.push_back(survey.count);
  }
  return py::make_tuple(verdicts, as_rows(leaders), counts);
}

Array<double> faces_of(const Searches& searches, std::size_t photo) {
  if (photo >= searches.size()) throw py::index_error("no such photo");
  return as_rows(searches.survey(photo).faces);
}

}  // namespace

void register_cascade(py::module_ module) {
  module.attr("SMALLEST_FACE") = kSmallestFace;
  module.def("decode", &decode, py::arg("decoder"), py::arg("outputs"), py::arg("width"));
  module.def("same_face", [](Point centre, double size, Point other_centre, double other_size) {
    return same_face({0, centre, size, size, 0, {}}, {0, other_centre, other_size, other_size, 0, {}});
  });
  module.def(
      "view_transform",
      [](Point centre, double scale, double roll, std::uint16_t side, bool flip) {
        return transforms_of({{centre, scale, roll, side, flip}}).reshape({3, 3});
      },
      py::arg("centre"), py::arg("scale"), py::arg("roll"), py::arg("side"), py::arg("flip") = false);
  unpicklable_class<Searches>(module, "Searches")
      .def(py::init(&start), py::arg("sizes"), py::arg("boxes"), py::arg("policy"), py::kw_only(),
           py::arg("assume_face"), py::arg("aligned"), py::arg("trim"), py::arg("most_pixels"))
      .def("views", &views)
      .def("answer", &answer, py::arg("counts"), py::arg("faces"))
      .def("outcomes", &outcomes)
      .def("faces", &faces_of, py::arg("photo"));
}

}  // namespace facecov::bindings
