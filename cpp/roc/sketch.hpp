// Counts of pairs by subject and by pair of subjects, in bounded memory.
//
// A sketch has three parts: genuine pairs by subject, impostor pairs by subject, and impostor pairs
// by pair of subjects. Each adds a fixed pseudo-random sign to its cell (a count sketch), so sketches
// add up in any order, and sums of squares are exact until cells are shared and unbiased after that.
#pragma once

#include <cstddef>
#include <cstdint>

#include "roc/histogram.hpp"
#include "roc/scan_kernel.hpp"

namespace facecov {

struct Sketcher {
  const std::int32_t *a, *b;  // the subjects of each pair
  SketchShape shape;

  std::size_t cells() const { return 2 * shape.subject_cells + shape.pair_cells; }

  void find_entries(SubjectRun pairs, SketchEntries& entries) const {
    if (!FACECOV_KERNEL(find_entries)(pairs, shape, entries))
      throw std::out_of_range("a subject is out of range");
  }
};

// Some pairs of a block, copied side by side for the kernels.
class GatheredPairs {
 public:
  SubjectRun gather(SubjectRun from, const std::uint32_t* indices, std::size_t count) {
    for (std::size_t k = 0; k < count; ++k) {
      a_[k] = from.a[indices[k]], b_[k] = from.b[indices[k]], genuine_[k] = from.genuine[indices[k]];
    }
    return {a_, b_, genuine_, count};
  }

 private:
  std::int32_t a_[kRun], b_[kRun];
  std::uint8_t genuine_[kRun];
};

// Adds each pair to its slice's row of `sketches`, where there are any, and marks its subjects in `seen`.
// The spare rows mean nothing.
void count_subjects(const std::uint8_t* genuine, std::size_t count, Partition partition, Sketcher sketcher,
                    std::int64_t* sketches, bool* seen);

}  // namespace facecov
