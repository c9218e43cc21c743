#include "roc/scan_kernel.hpp"

#include "common/simd.hpp"

namespace facecov::FACECOV_ISA {
namespace {

template <class Score>
inline void mark(const Score* __restrict scores, const std::uint8_t* __restrict genuine, std::size_t count,
                 double floor, double ceiling, std::uint8_t* __restrict marks) {
  // Rounding the limits to float can only add candidates.
  const auto low = static_cast<Score>(floor), high = static_cast<Score>(ceiling);
  for (std::size_t i = 0; i < count; ++i) {
    const bool same = genuine[i] != 0;
    marks[i] = !(((scores[i] < low) & !same) | ((scores[i] > high) & same));
  }
}

}  // namespace

void place_cosines(const float* scores, const std::uint8_t* __restrict genuine, std::size_t count,
                   std::uint32_t bins, std::uint32_t* __restrict places) {
  const auto middle = static_cast<std::int32_t>(bins / 2);
  const Floats half = Floats{} + static_cast<float>(middle);
  // Scaling by a power of two is exact, so a score on an edge lands in the bin above it.
  const auto bin_of = [&](Floats score) {
    const Floats scaled = score * half, raised = scaled > -half ? scaled : -half;
    const Floats held = raised < half - 1 ? raised : half - 1;
    const Ints whole = truncate(held), floor = whole + (held < to_floats(whole));
    return score == score ? floor + middle : Ints{} + 2 * middle;
  };
  std::size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) store(places + at, bin_of(load<Floats>(scores + at)));
  for (; at < count; ++at) places[at] = static_cast<std::uint32_t>(bin_of(Floats{} + scores[at])[0]);
  for (std::size_t i = 0; i < count; ++i) places[i] = places[i] << 1 | (genuine[i] != 0);
}

Highest find_cells(const std::uint32_t* __restrict places, const std::uint16_t* __restrict labels,
                   std::size_t count, std::uint32_t bins, unsigned shift, std::uint32_t* __restrict cells) {
  Highest top{0, 0};
  for (std::size_t i = 0; i < count; ++i) {
    const std::uint32_t label = labels ? labels[i] : 0, bin = places[i] >> 1 >> shift;
    top = {label > top.label ? label : top.label, bin > top.bin ? bin : top.bin};
    cells[i] = (2 * label + (places[i] & 1)) * (bins + 1) + bin;
  }
  return top;
}

void rank_among(const double* __restrict values, std::size_t count, const double* __restrict edges,
                std::size_t edge_count, std::int64_t* __restrict ranks) {
  const auto missing = static_cast<std::int64_t>(edge_count + 1);
  for (std::size_t i = 0; i < count; ++i) ranks[i] = values[i] == values[i] ? 0 : missing;
  for (std::size_t edge = 0; edge < edge_count; ++edge) {
    for (std::size_t i = 0; i < count; ++i) ranks[i] += values[i] >= edges[edge];
  }
}

void mark_candidates(const float* scores, const std::uint8_t* genuine, std::size_t count, double floor,
                     double ceiling, std::uint8_t* marks) {
  mark(scores, genuine, count, floor, ceiling, marks);
}

void mark_candidates_wide(const double* scores, const std::uint8_t* genuine, std::size_t count, double floor,
                          double ceiling, std::uint8_t* marks) {
  mark(scores, genuine, count, floor, ceiling, marks);
}

}  // namespace facecov::FACECOV_ISA
