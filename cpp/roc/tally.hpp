// The second stage: errors at thresholds that are each known to lie in a window of scores.
//
// A pair outside all of its slice's windows is counted at once. One inside a window is handed back,
// to be counted when the thresholds are exact.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include "roc/sketch.hpp"

namespace facecov {

// Slice s has the rows from starts[s] up to starts[s + 1]: its windows by rising top, then one row
// for failures to acquire. Row k counts the impostor pairs between windows k and k + 1, and the
// genuine pairs between windows k - 1 and k. Pairs that are right at every threshold are not counted.
struct ThresholdBins {
  const std::int64_t* starts;
  const double* tops;     // +inf in a slice's last row
  const double* bottoms;  // the lowest of this window and those above it; NaN where all are exact
};

// Cells of 32 bits halve the memory, and suffice for 2^30 pairs.
template <class Cell>
struct Tally {
  std::int64_t* errors;  // (rows, 2): impostor, genuine
  Cell* sketches;        // (rows, cells), or null
};

// The pairs of a block that may be errors: all but impostors below `floor` and genuine pairs above
// `ceiling`. They are gathered once for each system, and serve all of its partitions.
struct CandidateErrors {
  struct Class {
    std::vector<std::uint32_t> pairs, steps;
    std::vector<double> scores;
    Steps grid;
    std::unique_ptr<SketchEntries[]> entries;  // of each kRun pairs
  };
  Class impostor, genuine;
  std::size_t block_size, sketch_cells;
};

// Without a sketcher, the candidates can be counted but not sketched.
template <class Score>
CandidateErrors find_candidate_errors(const Score* scores, const std::uint8_t* genuine, std::size_t count,
                                      double floor, double ceiling, const Sketcher* sketcher);

// Returns the pairs that lie within a window.
template <class Cell>
std::vector<std::int32_t> count_errors(const CandidateErrors& candidates, Partition partition,
                                       ThresholdBins bins, Tally<Cell> tally);

}  // namespace facecov
