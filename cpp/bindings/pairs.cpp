#include "bindings/bindings.hpp"
#include "roc/labels.hpp"
#include "score/pair_list.hpp"

namespace facecov::bindings {
namespace {

using Rows = Array<std::int32_t>;

LabelTable label_table(const Array<Label>& table) {
  require_shape(table, "table", {kAny, kAny});
  return {table.data(), extent(table, 0), extent(table, 1)};
}

Array<Label> categories(const Array<Label>& codes, const Array<Label>& table, const Rows& a, const Rows& b) {
  require_shape(codes, "codes", {kAny});
  const Pairs pairs = as_pairs(a, b);
  const LabelTable lookup = label_table(table);
  return filled<Label>(
      pairs.count, [&](Label* out) { label_categories(codes.data(), extent(codes, 0), lookup, pairs, out); });
}

Array<Label> numbers(const Array<double>& values, PairValue kind, const Array<double>& edges,
                     const Array<Label>& table, const Rows& a, const Rows& b) {
  require_shape(values, "values", {kAny});
  require_shape(edges, "edges", {kAny});
  require_shape(table, "table", {edges.shape(0) + 2});
  const Pairs pairs = as_pairs(a, b);
  return filled<Label>(pairs.count, [&](Label* out) {
    label_numbers(values.data(), extent(values, 0), kind, edges.data(), extent(edges, 0), table.data(), pairs,
                  out);
  });
}

Array<Label> crossed(const Array<Label>& first, const Array<Label>& second, const Array<Label>& table) {
  require_shape(first, "first", {kAny});
  require_shape(second, "second", {first.shape(0)});
  const LabelTable lookup = label_table(table);
  const std::size_t count = extent(first, 0);
  return filled<Label>(count,
                       [&](Label* out) { cross_labels(first.data(), second.data(), count, lookup, out); });
}

Rows gathered(const Rows& values, const Rows& rows) {
  require_shape(values, "values", {kAny});
  require_shape(rows, "rows", {kAny});
  const std::size_t count = extent(rows, 0), size = extent(values, 0);
  const std::int32_t *source = values.data(), *index = rows.data();
  return filled<std::int32_t>(count, [=](std::int32_t* out) {
    for (std::size_t i = 0; i < count; ++i) out[i] = source[checked(index[i], size)];
  });
}

void add_pairs(PairList& list, const Rows& a, const Rows& b) {
  const Pairs pairs = as_pairs(a, b);
  py::gil_scoped_release unlocked;
  require_rows(pairs, list.rows());
  list.add(pairs);
}

py::tuple read_pairs(const PairList& list, std::size_t start, std::size_t stop) {
  if (start > stop || stop > list.size()) throw py::index_error("the pairs are out of range");
  Rows higher(static_cast<py::ssize_t>(stop - start));
  std::int32_t* second = higher.mutable_data();
  const Rows lower = filled<std::int32_t>(
      stop - start, [&](std::int32_t* first) { list.read({start, stop}, first, second); });
  return py::make_tuple(lower, higher);
}

}  // namespace

void register_pairs(py::module_ module) {
  using py::arg;
  unpicklable_class<PairList>(module, "PairList")
      .def(py::init<std::size_t>(), arg("rows"))
      .def("__len__", &PairList::size)
      .def("add", &add_pairs, arg("a"), arg("b"))
      .def("sort", &PairList::sort, arg("threads"), py::call_guard<py::gil_scoped_release>())
      .def("read", &read_pairs, arg("start"), arg("stop"));
  py::enum_<PairValue>(module, "PairValue")
      .value("mean", PairValue::mean)
      .value("difference", PairValue::difference)
      .value("minimum", PairValue::minimum);
  module.def("label_categories", &categories, arg("codes"), arg("table"), arg("a"), arg("b"));
  module.def("label_numbers", &numbers, arg("values"), arg("kind"), arg("edges"), arg("table"), arg("a"),
             arg("b"));
  module.def("cross", &crossed, arg("first"), arg("second"), arg("table"));
  module.def("gather", &gathered, arg("values"), arg("rows"));
}

}  // namespace facecov::bindings
