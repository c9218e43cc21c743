// A pair's slice, from its two faces.
#pragma once

#include <cstddef>
#include <cstdint>
#include <stdexcept>

#include "score/cosine.hpp"

namespace facecov {

using Label = std::uint16_t;

// Indices that come from the caller are checked where they are used: a branch that is never taken
// costs less than another pass over them.
template <class T>
std::size_t checked(T index, std::size_t size) {
  if (static_cast<std::size_t>(index) >= size)
    throw std::out_of_range("a row, label or subject is out of range");
  return static_cast<std::size_t>(index);
}

struct LabelTable {
  const Label* labels;
  std::size_t rows, columns;
  Label at(Label row, Label column) const {
    return labels[checked(row, rows) * columns + checked(column, columns)];
  }
};

enum class PairValue { mean, difference, minimum };

void label_categories(const Label* codes, std::size_t faces, const LabelTable& table, const Pairs& pairs,
                      Label* out);

// out[i] = table[the number of edges at or below the pair's value], or table[edge_count + 1] for NaN.
void label_numbers(const double* values, std::size_t faces, PairValue kind, const double* edges,
                   std::size_t edge_count, const Label* table, const Pairs& pairs, Label* out);

void cross_labels(const Label* first, const Label* second, std::size_t count, const LabelTable& table,
                  Label* out);

}  // namespace facecov
