#include <utility>

#include "bindings/bindings.hpp"
#include "score/cosine.hpp"

namespace facecov::bindings {
namespace {

using Range = std::pair<std::size_t, std::size_t>;

Matrix matrix(const Array<float>& array, const char* name) {
  require_shape(array, name, {kAny, kAny});
  return {array.data(), extent(array, 0), extent(array, 1)};
}

Embeddings embeddings(const Array<float>& vectors, const Array<float>& scales) {
  const Matrix rows = matrix(vectors, "vectors");
  require_shape(scales, "scales", {vectors.shape(0)});
  return {rows, scales.data()};
}

Pairs pairs(const Array<std::int32_t>& a, const Array<std::int32_t>& b, const Array<float>& out) {
  const Pairs listed = as_pairs(a, b);
  require_shape(out, "out", {a.shape(0)});
  return listed;
}

Span span(Range range, std::size_t faces) {
  if (range.first > range.second || range.second > faces) throw py::index_error("the tile is out of range");
  return {range.first, range.second};
}

Array<double> norms_of(const Array<float>& vectors, std::size_t threads) {
  const Matrix rows = matrix(vectors, "vectors");
  return filled<double>(rows.rows, [&](double* out) { norms(rows, out, threads); });
}

Array<float> projected(const Array<float>& vectors, const Array<float>& projection, std::size_t threads) {
  const Matrix rows = matrix(vectors, "vectors");
  require_shape(projection, "projection", {kAny, vectors.shape(1)});
  const Matrix weights = matrix(projection, "projection");
  // Rows that start on a cache line are scored a tenth faster, and NumPy does not align them so far.
  constexpr std::size_t kLine = 64;
  Array<float> room(static_cast<py::ssize_t>(rows.rows * weights.rows + kLine));
  float* out = room.mutable_data() + -reinterpret_cast<std::uintptr_t>(room.data()) % kLine / sizeof(float);
  Array<float> result({vectors.shape(0), projection.shape(0)}, out, room);
  {
    py::gil_scoped_release unlocked;
    project(rows, weights, out, threads);
  }
  return result;
}

void score_pairs(const Array<float>& vectors, const Array<float>& scales, const Array<std::int32_t>& a,
                 const Array<std::int32_t>& b, Array<float> out, std::size_t threads) {
  const Embeddings faces = embeddings(vectors, scales);
  const Pairs listed = pairs(a, b, out);
  float* scores = out.mutable_data();
  py::gil_scoped_release unlocked;
  require_rows(listed, faces.vectors.rows);
  cosines(faces, listed, scores, threads);
}

void score_tile(const Array<float>& vectors, const Array<float>& scales, Range rows, Range columns,
                Array<float> out) {
  const Embeddings faces = embeddings(vectors, scales);
  const Span down = span(rows, faces.vectors.rows), across = span(columns, faces.vectors.rows);
  require_shape(out, "out", {static_cast<py::ssize_t>(down.size() * across.size())});
  float* scores = out.mutable_data();
  py::gil_scoped_release unlocked;
  cosine_tile(faces, down, across, scores);
}

void fuse_scores(const Array<float>& scores, const Array<float>& weights,
                 const Array<float>& detection_scores, const Array<std::int32_t>& a,
                 const Array<std::int32_t>& b, float thr, float alpha, Array<float> out,
                 std::size_t threads) {
  const Pairs listed = pairs(a, b, out);
  require_shape(scores, "scores", {kAny, a.shape(0)});
  require_shape(weights, "weights", {scores.shape(0)});
  require_shape(detection_scores, "detection_scores", {kAny});
  const Matrix rows = matrix(scores, "scores");
  const FusionRule rule{weights.data(), detection_scores.data(), thr, alpha};
  const std::size_t faces = extent(detection_scores, 0);
  float* fused = out.mutable_data();
  py::gil_scoped_release unlocked;
  require_rows(listed, faces);
  fuse(rows, rule, listed, fused, threads);
}

}  // namespace

void register_score(py::module_ module) {
  using py::arg;
  module.def("norms", &norms_of, arg("vectors"), arg("threads") = 1);
  module.def("project", &projected, arg("vectors"), arg("projection"), arg("threads") = 1);
  module.def("cosines", &score_pairs, arg("vectors"), arg("scales"), arg("a"), arg("b"),
             arg("out").noconvert(), arg("threads") = 1);
  module.def("cosine_tile", &score_tile, arg("vectors"), arg("scales"), arg("rows"), arg("columns"),
             arg("out").noconvert());
  module.def("fuse", &fuse_scores, arg("scores"), arg("weights"), arg("detection_scores"), arg("a"), arg("b"),
             arg("thr"), arg("alpha"), arg("out").noconvert(), arg("threads") = 1);
}

}  // namespace facecov::bindings
