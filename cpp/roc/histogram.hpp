// The first stage: how many pairs of each slice and class fall in each bin.
//
// A pair's place is twice its bin, plus one if it is genuine. The bin after the last holds the
// failures to acquire. Places are found once for each system, and serve all of its slices.
#pragma once

#include <cstddef>
#include <cstdint>

#include "roc/labels.hpp"

namespace facecov {

// Pairs divided among `slices`. The label `slices` puts a pair in none, and each table has a spare
// last row for such pairs. Without labels, every pair is in slice 0, and a histogram needs no spare row.
struct Partition {
  const Label* labels;
  std::size_t slices;
  std::size_t of(std::size_t pair) const { return labels ? checked(labels[pair], slices + 1) : 0; }
};

// A count is low + 65536 × high. Pairs seldom touch more than the low halves, which stay in the cache.
struct SplitCounts {
  std::uint16_t* low;
  std::uint32_t* high;
};

// `edges` holds the lower ends of the bins, from -inf, and their number is a power of two.
void place_scores(const double* scores, const std::uint8_t* genuine, std::size_t count, const double* edges,
                  std::uint32_t bins, std::uint32_t* places);

// counts is (slices + 1, 2, bins + 1). Each of its bins joins 2^shift of those of the places.
void count_places(const std::uint32_t* places, std::size_t count, Partition partition, unsigned shift,
                  std::size_t bins, SplitCounts counts);

}  // namespace facecov
