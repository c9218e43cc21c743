// The loops that touch every score and that the compiler can vectorise.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/isa.hpp"

namespace facecov {

// Places on `bins` equal bins over [-1, 1], a power of two; see histogram.hpp.
FACECOV_DECLARE_KERNEL(void place_cosines(const float* scores, const std::uint8_t* genuine, std::size_t count,
                                          std::uint32_t bins, std::uint32_t* places))

struct Highest {
  std::uint32_t label, bin;
};

// Each pair's cell in the counts of count_places, which are valid if the highest label and bin are.
FACECOV_DECLARE_KERNEL(Highest find_cells(const std::uint32_t* places, const std::uint16_t* labels,
                                          std::size_t count, std::uint32_t bins, unsigned shift,
                                          std::uint32_t* cells))

// The number of edges at or below each value; edge_count + 1 for NaN.
FACECOV_DECLARE_KERNEL(void rank_among(const double* values, std::size_t count, const double* edges,
                                       std::size_t edge_count, std::int64_t* ranks))

// Whether each pair is other than an impostor below `floor` or a genuine pair above `ceiling`.
FACECOV_DECLARE_KERNEL(void mark_candidates(const float* scores, const std::uint8_t* genuine,
                                            std::size_t count, double floor, double ceiling,
                                            std::uint8_t* marks))
FACECOV_DECLARE_KERNEL(void mark_candidates_wide(const double* scores, const std::uint8_t* genuine,
                                                 std::size_t count, double floor, double ceiling,
                                                 std::uint8_t* marks))

}  // namespace facecov
