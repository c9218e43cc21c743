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

constexpr std::size_t kRun = 1024;     // pairs at a time, so that scratch arrays stay in the nearest cache
constexpr std::size_t kListSlack = 8;  // indices past the end of a list that may be overwritten

struct RunList {
  std::uint32_t indices[kRun + kListSlack];
  std::size_t size;
};

// Of at most kRun pairs, the impostors that are not below `floor` and the genuine ones not above `ceiling`.
FACECOV_DECLARE_KERNEL(void list_candidates(const float* scores, const std::uint8_t* genuine,
                                            std::size_t count, double floor, double ceiling,
                                            RunList& impostors, RunList& genuines))
FACECOV_DECLARE_KERNEL(void list_candidates_wide(const double* scores, const std::uint8_t* genuine,
                                                 std::size_t count, double floor, double ceiling,
                                                 RunList& impostors, RunList& genuines))

// Equal steps over a range of scores, from 1 on. A higher score never has a lower step, and NaN has step 0.
struct Steps {
  double low, per_unit;
  std::uint32_t count;
};

FACECOV_DECLARE_KERNEL(void find_steps(const double* scores, std::size_t count, Steps grid,
                                       std::uint32_t* steps))

// From 1 to kRun pairs, by their subjects.
struct SubjectRun {
  const std::int32_t *a, *b;
  const std::uint8_t* genuine;
  std::size_t size;
};

// The first and the last pair of each streak of equal subjects, class and label, unless that is `none`.
FACECOV_DECLARE_KERNEL(void list_streaks(SubjectRun pairs, const std::uint16_t* labels, std::uint16_t none,
                                         RunList& firsts, RunList& lasts))

// What each pair adds to a sketch; see sketch.hpp. A genuine pair's second and third signs are 0.
struct SketchEntries {
  static constexpr std::size_t kParts = 3;
  std::uint32_t cells[kParts][kRun];
  std::int32_t signs[kParts][kRun];
};

struct SketchShape {
  const std::uint32_t* salts;  // odd and pseudo-random, one for each subject
  std::size_t subjects;
  std::size_t subject_cells, pair_cells;  // powers of two
};

// Returns false, and does nothing, if a subject is out of range.
FACECOV_DECLARE_KERNEL(bool find_entries(SubjectRun pairs, SketchShape shape, SketchEntries& entries))

}  // namespace facecov
