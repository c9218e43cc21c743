#include "roc/histogram.hpp"

#include <algorithm>
#include <cmath>

#include "roc/scan_kernel.hpp"

namespace facecov {

void place_scores(const double* scores, const std::uint8_t* genuine, std::size_t count, const double* edges,
                  std::uint32_t bins, std::uint32_t* places) {
  constexpr std::size_t kTogether = 64;  // searches that step together, so that their cache misses overlap
  for (std::size_t start = 0; start < count; start += kTogether) {
    const std::size_t stop = std::min(count, start + kTogether);
    std::fill(places + start, places + stop, 0);
    for (std::uint32_t step = bins / 2; step > 0; step /= 2) {
      for (std::size_t i = start; i < stop; ++i) places[i] += step * (scores[i] >= edges[places[i] + step]);
    }
    for (std::size_t i = start; i < stop; ++i) {
      places[i] = (std::isnan(scores[i]) ? bins : places[i]) << 1 | (genuine[i] != 0);
    }
  }
}

void count_places(const std::uint32_t* places, std::size_t count, Partition partition, unsigned shift,
                  std::size_t bins, SplitCounts counts) {
  constexpr std::size_t kLine = 16;  // places in a cache line
  constexpr std::size_t kMostCells = std::size_t{1} << 32;
  if (2 * (partition.slices + 1) * (bins + 1) > kMostCells)
    throw std::length_error("a histogram is too large");
  std::uint32_t cells[kRun];
  for (std::size_t start = 0; start < count; start += kRun) {
    const std::size_t size = std::min(kRun, count - start);
    const Label* labels = partition.labels ? partition.labels + start : nullptr;
    const Highest highest = FACECOV_KERNEL(find_cells)(places + start, labels, size,
                                                       static_cast<std::uint32_t>(bins), shift, cells);
    checked(highest.label, partition.slices + 1);
    checked(highest.bin, bins + 1);
    const auto add = [=](std::uint32_t cell) {
      if (__builtin_expect(++counts.low[cell] == 0, 0)) ++counts.high[cell];
    };
    std::size_t i = 0;
    // Counting leaves the memory idle, so it fetches the next run meanwhile.
    for (; i + kLine <= size && start + kRun + i < count; i += kLine) {
      __builtin_prefetch(places + start + kRun + i);
      if (labels) __builtin_prefetch(labels + kRun + i);
#pragma GCC unroll 16
      for (std::size_t k = 0; k < kLine; ++k) add(cells[i + k]);
    }
    std::for_each(cells + i, cells + size, add);
  }
}

}  // namespace facecov
