#include <optional>
#include <tuple>

#include "bindings/bindings.hpp"
#include "roc/scan_kernel.hpp"
#include "roc/tally.hpp"

namespace facecov::bindings {
namespace {

using Labels = std::optional<Array<Label>>;
using Counts = Array<std::int64_t>;
// Each pair's two subjects, the subjects' salts, and the cells for subjects and for pairs of them.
using Subjects =
    std::tuple<Array<std::int32_t>, Array<std::int32_t>, Array<std::uint32_t>, std::size_t, std::size_t>;

void require_power_of_two(std::size_t value, const char* name) {
  constexpr std::size_t kLargest = std::size_t{1} << 24;  // float32 counts exactly up to here
  if (value == 0 || value > kLargest || (value & (value - 1)) != 0) {
    throw py::value_error(std::string(name) + " must be a power of two, up to 2**24");
  }
}

const std::uint8_t* classes(const Array<bool>& genuine, const py::array& beside) {
  require_shape(beside, "scores", {kAny});
  require_shape(genuine, "genuine", {beside.shape(0)});
  if (beside.shape(0) > INT32_MAX) throw py::value_error("a block holds at most 2**31 - 1 pairs");
  return reinterpret_cast<const std::uint8_t*>(genuine.data());
}

Partition partition(const Labels& labels, py::ssize_t pairs, py::ssize_t slices) {
  if (slices < 1) throw py::value_error("a partition needs at least one slice");
  if (slices > UINT16_MAX) throw py::value_error("a partition has too many slices");
  if (labels) require_shape(*labels, "labels", {pairs});
  return {labels ? labels->data() : nullptr, static_cast<std::size_t>(slices)};
}

Sketcher sketcher(const Subjects& subjects, py::ssize_t pairs) {
  const auto& [a, b, salts, subject_cells, pair_cells] = subjects;
  require_shape(a, "subjects", {pairs});
  require_shape(b, "subjects", {pairs});
  require_shape(salts, "salts", {kAny});
  require_power_of_two(subject_cells, "subject_cells");
  require_power_of_two(pair_cells, "pair_cells");
  return {a.data(), b.data(), {salts.data(), extent(salts, 0), subject_cells, pair_cells}};
}

template <class Cell>
Cell* sketch_data(std::optional<Array<Cell>>& sketches, py::ssize_t rows, std::size_t cells) {
  if (!sketches) return nullptr;
  if (cells == 0) throw py::value_error("sketches need subjects");
  require_shape(*sketches, "sketches", {rows, static_cast<py::ssize_t>(cells)});
  return sketches->mutable_data();
}

Array<std::uint32_t> cosine_places(const Array<float>& scores, const Array<bool>& genuine,
                                   std::uint32_t bins) {
  const std::uint8_t* same = classes(genuine, scores);
  require_power_of_two(bins / 2, "half of bins");
  const std::size_t count = extent(scores, 0);
  return filled<std::uint32_t>(count, [&](std::uint32_t* out) {
    FACECOV_KERNEL(place_cosines)(scores.data(), same, count, bins, out);
  });
}

Array<std::uint32_t> score_places(const Array<double>& scores, const Array<bool>& genuine,
                                  const Array<double>& edges) {
  const std::uint8_t* same = classes(genuine, scores);
  require_shape(edges, "edges", {kAny});
  require_power_of_two(extent(edges, 0), "the number of edges");
  const std::size_t count = extent(scores, 0);
  const auto bins = static_cast<std::uint32_t>(edges.shape(0));
  return filled<std::uint32_t>(
      count, [&](std::uint32_t* out) { place_scores(scores.data(), same, count, edges.data(), bins, out); });
}

void add_places(const Array<std::uint32_t>& places, const Labels& labels, unsigned shift,
                Array<std::uint16_t> counts, Array<std::uint32_t> carries) {
  require_shape(places, "places", {kAny});
  require_shape(counts, "counts", {kAny, 2, kAny});
  require_shape(carries, "carries", {counts.shape(0), 2, counts.shape(2)});
  if (shift > 31 || counts.shape(2) == 0) throw py::value_error("the histogram has no bins");
  const Partition slices = partition(labels, places.shape(0), counts.shape(0) - labels.has_value());
  const SplitCounts out{counts.mutable_data(), carries.mutable_data()};
  py::gil_scoped_release unlocked;
  count_places(places.data(), extent(places, 0), slices, shift, extent(counts, 2) - 1, out);
}

void add_subjects(const Array<bool>& genuine, const Labels& labels, const Subjects& subjects,
                  Array<bool> seen, std::optional<Counts> sketches) {
  const std::uint8_t* same = classes(genuine, genuine);
  const Sketcher adder = sketcher(subjects, genuine.shape(0));
  require_shape(seen, "seen", {kAny, static_cast<py::ssize_t>(adder.shape.subjects)});
  const Partition slices = partition(labels, genuine.shape(0), seen.shape(0) - 1);
  std::int64_t* cells = sketch_data(sketches, seen.shape(0), adder.cells());
  bool* marks = seen.mutable_data();
  py::gil_scoped_release unlocked;
  count_subjects(same, extent(genuine, 0), slices, adder, cells, marks);
}

template <class Score>
CandidateErrors candidates_among(const Array<Score>& scores, const Array<bool>& genuine, double floor,
                                 double ceiling, const std::optional<Subjects>& subjects) {
  const std::uint8_t* same = classes(genuine, scores);
  const Sketcher adder = subjects ? sketcher(*subjects, scores.shape(0)) : Sketcher{};
  py::gil_scoped_release unlocked;
  return find_candidate_errors(scores.data(), same, extent(scores, 0), floor, ceiling,
                               subjects ? &adder : nullptr);
}

ThresholdBins threshold_bins(const Counts& starts, const Array<double>& tops, const Array<double>& bottoms) {
  require_shape(starts, "starts", {kAny});
  require_shape(tops, "tops", {kAny});
  require_shape(bottoms, "bottoms", {tops.shape(0)});
  const std::int64_t *first = starts.data(), *end = first + starts.shape(0);
  if (first == end || *first != 0 || end[-1] != tops.shape(0) ||
      std::adjacent_find(first, end, std::greater_equal<>{}) != end) {
    throw py::value_error("starts must rise from 0 to the number of rows");
  }
  return {first, tops.data(), bottoms.data()};
}

template <class Cell>
Array<std::int32_t> add_errors(const CandidateErrors& candidates, const Labels& labels, const Counts& starts,
                               const Array<double>& tops, const Array<double>& bottoms, Counts errors,
                               std::optional<Array<Cell>> sketches) {
  const ThresholdBins windows = threshold_bins(starts, tops, bottoms);
  const Partition slices =
      partition(labels, static_cast<py::ssize_t>(candidates.block_size), starts.shape(0) - 1);
  require_shape(errors, "errors", {tops.shape(0), 2});
  const Tally<Cell> tally{errors.mutable_data(),
                          sketch_data(sketches, tops.shape(0), candidates.sketch_cells)};
  std::vector<std::int32_t> undecided;
  {
    py::gil_scoped_release unlocked;
    undecided = count_errors(candidates, slices, windows, tally);
  }
  return Array<std::int32_t>(static_cast<py::ssize_t>(undecided.size()), undecided.data());
}

template <class Score>
void add_constructor(py::class_<CandidateErrors>& type) {
  using py::arg;
  type.def(py::init(&candidates_among<Score>), arg("scores").noconvert(), arg("genuine"), arg("floor"),
           arg("ceiling"), arg("subjects"));
}

template <class Cell>
void add_counting(py::class_<CandidateErrors>& type) {
  using py::arg;
  type.def("count_errors", &add_errors<Cell>, arg("labels"), arg("starts"), arg("tops"), arg("bottoms"),
           arg("errors").noconvert(), arg("sketches").noconvert());
}

}  // namespace

void register_roc(py::module_ module) {
  using py::arg;
  module.def("place_cosines", &cosine_places, arg("scores"), arg("genuine"), arg("bins"));
  module.def("place_scores", &score_places, arg("scores"), arg("genuine"), arg("edges"));
  module.def("count_places", &add_places, arg("places"), arg("labels"), arg("shift"),
             arg("counts").noconvert(), arg("carries").noconvert());
  module.def("count_subjects", &add_subjects, arg("genuine"), arg("labels"), arg("subjects"),
             arg("seen").noconvert(), arg("sketches").noconvert());
  auto candidates = unpicklable_class<CandidateErrors>(module, "CandidateErrors");
  add_constructor<float>(candidates);
  add_constructor<double>(candidates);
  add_counting<std::int64_t>(candidates);
  add_counting<std::int32_t>(candidates);
}

}  // namespace facecov::bindings
