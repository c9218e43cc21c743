// Counts of pairs by subject and by pair of subjects, in bounded memory.
//
// A sketch has three parts: genuine pairs by subject, impostor pairs by subject, and impostor pairs
// by pair of subjects. Each adds a fixed pseudo-random sign to its cell (a count sketch), so sketches
// add up in any order, and sums of squares are exact until cells are shared and unbiased after that.
#pragma once

#include <cstddef>
#include <cstdint>

#include "roc/histogram.hpp"

namespace facecov {

struct Sketcher {
  const std::int32_t *a, *b;   // the subjects of each pair
  const std::uint32_t* salts;  // odd and pseudo-random, one for each subject
  std::size_t subjects;
  std::size_t subject_cells, pair_cells;  // powers of two

  std::size_t cells() const { return 2 * subject_cells + pair_cells; }

  // Calls add(cell, sign): once for a genuine pair, and three times for an impostor pair.
  template <class Add>
  void cells_of(std::size_t pair, bool genuine, const Add& add) const {
    const std::size_t i = checked(a[pair], subjects), j = checked(b[pair], subjects);
    if (genuine) return add(i & (subject_cells - 1), sign(salts[i]));
    const std::size_t low = i < j ? i : j, high = i ^ j ^ low;
    add(subject_cells + (i & (subject_cells - 1)), sign(salts[i]));
    add(subject_cells + (j & (subject_cells - 1)), sign(salts[j]));
    add(2 * subject_cells + ((high * (high + 1) / 2 + low) & (pair_cells - 1)), sign(salts[i] * salts[j]));
  }

  static std::int32_t sign(std::uint32_t salt) { return static_cast<std::int32_t>(salt) >> 31 | 1; }
};

// Adds every pair to its slice's row of `sketches`, where there are any, and marks its subjects in `seen`.
void count_subjects(const std::uint8_t* genuine, std::size_t count, Partition partition, Sketcher sketcher,
                    std::int64_t* sketches, bool* seen);

}  // namespace facecov
