#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <algorithm>
#include <cstddef>
#include <initializer_list>
#include <string>
#include <type_traits>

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
}

// Needs no GIL.
template <class T>
void require_below(const T* indices, std::size_t count, std::size_t limit, const char* name) {
  std::make_unsigned_t<T> highest = 0;  // a negative index becomes a huge one
  for (std::size_t i = 0; i < count; ++i) {
    highest = std::max(highest, static_cast<std::make_unsigned_t<T>>(indices[i]));
  }
  if (count > 0 && highest >= limit) {
    throw py::index_error(std::string(name) + " holds " + std::to_string(static_cast<T>(highest)) +
                          ", outside [0, " + std::to_string(limit) + ")");
  }
}

}  // namespace facecov::bindings
