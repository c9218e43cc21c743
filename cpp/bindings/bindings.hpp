#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>

#include "score/cosine.hpp"

namespace facecov::bindings {

namespace py = pybind11;

// A contiguous input. Strided arrays and safely convertible types are copied; others are refused.
template <class T>
using Array = py::array_t<T, py::array::c_style>;

constexpr py::ssize_t kAny = -1;

inline std::size_t extent(const py::array& array, py::ssize_t axis) {
  return static_cast<std::size_t>(array.shape(axis));
}

inline void require_shape(const py::array& array, const char* name,
                          std::initializer_list<py::ssize_t> shape) {
  bool fits = static_cast<std::size_t>(array.ndim()) == shape.size();
  std::string wanted;
  py::ssize_t axis = 0;
  for (const py::ssize_t size : shape) {
    fits = fits && (size == kAny || array.shape(axis) == size);
    wanted += (axis++ == 0 ? "" : ", ") + (size == kAny ? "any" : std::to_string(size));
  }
  if (!fits) {
    throw py::value_error(std::string(name) + " must have shape (" + wanted + "), not " +
                          std::string(py::str(array.attr("shape"))));
  }
  if (array.size() != 0 && !(array.flags() & py::detail::npy_api::NPY_ARRAY_ALIGNED_)) {
    throw py::value_error(std::string(name) + " must be aligned in memory; pass a copy");
  }
}

// A new array, which fill(data) fills without the GIL.
template <class T, class Fill>
Array<T> filled(std::size_t size, const Fill& fill) {
  Array<T> result(static_cast<py::ssize_t>(size));
  T* data = result.mutable_data();
  {
    py::gil_scoped_release unlocked;
    fill(data);
  }
  return result;
}

// Without this, pickle's oldest protocols abort the process inside pybind11.
template <class T>
py::class_<T> unpicklable_class(py::module_& module, const char* name) {
  return py::class_<T>(module, name).def("__reduce__", [name](const T&) {
    throw py::type_error(std::string(name) + " cannot be pickled");
  });
}

inline Pairs as_pairs(const Array<std::int32_t>& a, const Array<std::int32_t>& b) {
  require_shape(a, "a", {kAny});
  require_shape(b, "b", {a.shape(0)});
  return {a.data(), b.data(), extent(a, 0)};
}

// Needs no GIL.
inline void require_rows(const Pairs& pairs, std::size_t rows) {
  const auto limit = static_cast<std::uint32_t>(std::min<std::size_t>(rows, INT32_MAX));
  unsigned outside = 0;  // a negative row becomes a huge one
  for (std::size_t i = 0; i < pairs.count; ++i) {
    outside |=
        (static_cast<std::uint32_t>(pairs.a[i]) >= limit) | (static_cast<std::uint32_t>(pairs.b[i]) >= limit);
  }
  if (outside) throw py::index_error("a pair names a row outside [0, " + std::to_string(rows) + ")");
}

}  // namespace facecov::bindings
