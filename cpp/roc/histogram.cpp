#include "roc/histogram.hpp"

#include <algorithm>
#include <cmath>

namespace facecov {

void place_scores(const double* scores, const std::uint8_t* genuine, std::size_t count, const double* edges,
                  std::uint32_t bins, std::uint32_t* places) {
  constexpr std::size_t kRun = 64;  // searches that step together, so that their cache misses overlap
  for (std::size_t start = 0; start < count; start += kRun) {
    const std::size_t stop = std::min(count, start + kRun);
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
                  std::size_t bins, std::int64_t* counts) {
  if (!partition.labels) {
    // The histogram of all pairs outgrows the cache, so its bins are fetched ahead.
    constexpr std::size_t kAhead = 64;
    const auto cell = [&](std::size_t i) {
      return counts + (places[i] & 1) * (bins + 1) + checked(places[i] >> 1 >> shift, bins + 1);
    };
    for (std::size_t i = 0; i < count; ++i) {
      if (i + kAhead < count) __builtin_prefetch(cell(i + kAhead), 1);
      ++*cell(i);
    }
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t row = 2 * partition.of(i) + (places[i] & 1);
    ++counts[row * (bins + 1) + checked(places[i] >> 1 >> shift, bins + 1)];
  }
}

}  // namespace facecov
