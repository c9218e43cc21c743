#include "roc/tally.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

#include "roc/scan_kernel.hpp"

namespace facecov {
namespace {

constexpr std::size_t kRun = 1024;
constexpr double kInfinity = std::numeric_limits<double>::infinity();

struct Range {
  double low, high;
};

// For each slice and class, the scores that are wrong at some threshold, or may be.
std::vector<Range> ranges_of_error(const Ladder& ladder, std::size_t slices) {
  std::vector<Range> ranges(2 * (slices + 1), {kInfinity, kInfinity});
  for (std::size_t slice = 0; slice < slices; ++slice) {
    const std::int64_t first = ladder.starts[slice], last = ladder.starts[slice + 1] - 1;
    ranges[2 * slice] = {std::fmin(ladder.bottoms[first], ladder.tops[first]), kInfinity};
    ranges[2 * slice + 1] = {-kInfinity, last > first ? ladder.tops[last - 1] : -kInfinity};
  }
  return ranges;
}

// Each slice's tops, padded to one length: a loop whose length varied would be mispredicted.
class EvenTops {
 public:
  EvenTops(const Ladder& ladder, std::size_t slices) {
    for (std::size_t slice = 0; slice < slices; ++slice) {
      const auto windows = static_cast<std::size_t>(ladder.starts[slice + 1] - ladder.starts[slice] - 1);
      width_ = std::max(width_, (windows + kGroup - 1) / kGroup * kGroup);
    }
    tops_.assign(slices * width_, kInfinity);
    for (std::size_t slice = 0; slice < slices; ++slice) {
      std::copy(ladder.tops + ladder.starts[slice], ladder.tops + ladder.starts[slice + 1] - 1,
                tops_.data() + slice * width_);
    }
  }

  std::size_t below(std::size_t slice, double score) const {
    using Two = double __attribute__((vector_size(16)));
    const Two both{score, score};
    decltype(both < both) minus{};  // a comparison that holds gives -1
    for (std::size_t group = slice * width_; group < (slice + 1) * width_; group += kGroup) {
      for (std::size_t k = 0; k < kGroup; k += 2) minus += Two{tops_[group + k], tops_[group + k + 1]} < both;
    }
    return static_cast<std::size_t>(-minus[0] - minus[1]);
  }

 private:
  static constexpr std::size_t kGroup = 8;
  std::size_t width_ = 0;
  std::vector<double> tops_;
};

}  // namespace

template <class Score>
std::size_t find_suspects(const Score* scores, const std::uint8_t* genuine, std::size_t count, double floor,
                          double ceiling, std::int32_t* suspects) {
  std::uint8_t marks[kRun];
  std::size_t found = 0;
  for (std::size_t start = 0; start < count; start += kRun) {
    const std::size_t size = std::min(kRun, count - start);
    if constexpr (std::is_same_v<Score, float>) {
      FACECOV_KERNEL(mark_suspects)(scores + start, genuine + start, size, floor, ceiling, marks);
    } else {
      FACECOV_KERNEL(mark_suspects_wide)(scores + start, genuine + start, size, floor, ceiling, marks);
    }
    for (std::size_t i = 0; i < size; ++i) {
      suspects[found] = static_cast<std::int32_t>(start + i);
      found += marks[i];
    }
  }
  return found;
}

template <class Score>
std::vector<std::int32_t> count_errors(const Score* scores, const std::uint8_t* genuine, std::size_t count,
                                       const std::int32_t* suspects, std::size_t suspect_count,
                                       Partition partition, Ladder ladder, Sketcher sketcher, Tally tally) {
  const std::vector<Range> ranges = ranges_of_error(ladder, partition.slices);
  const EvenTops tops(ladder, partition.slices);
  std::vector<std::int32_t> undecided;
  std::uint32_t kept[kRun];
  std::size_t rows[kRun];
  for (std::size_t start = 0; start < suspect_count; start += kRun) {
    // Filtering without branches first leaves few that the processor would mispredict.
    std::size_t size = 0;
    for (std::size_t k = start; k < std::min(suspect_count, start + kRun); ++k) {
      const std::size_t pair = checked(suspects[k], count);
      const Range range = ranges[2 * partition.of(pair) + (genuine[pair] != 0)];
      kept[size] = static_cast<std::uint32_t>(pair);
      size += !((scores[pair] < range.low) | (scores[pair] > range.high));
    }
    std::size_t errors = 0;
    for (std::size_t k = 0; k < size; ++k) {
      const std::size_t pair = kept[k], slice = partition.of(pair);
      if (slice == partition.slices) continue;
      const double score = scores[pair];
      const bool same = genuine[pair] != 0;
      const auto first = static_cast<std::size_t>(ladder.starts[slice]);
      const auto last = static_cast<std::size_t>(ladder.starts[slice + 1]) - 1;
      std::size_t row = last;
      if (!std::isnan(score)) {
        row = first + tops.below(slice, score);
        if (score >= ladder.bottoms[row]) {
          undecided.push_back(static_cast<std::int32_t>(pair));
          continue;
        }
        if (row == first + same * (last - first)) continue;
        row -= !same;
      }
      ++tally.errors[2 * row + same];
      kept[errors] = static_cast<std::uint32_t>(pair);
      rows[errors++] = row;
    }
    // In a loop of their own, the sketches' cache misses overlap.
    for (std::size_t k = 0; tally.sketches && k < errors; ++k) {
      sketcher.add(kept[k], genuine[kept[k]] != 0, tally.sketches + rows[k] * sketcher.cells());
    }
  }
  return undecided;
}

#define FACECOV_INSTANTIATE(Score)                                                                     \
  template std::size_t find_suspects(const Score*, const std::uint8_t*, std::size_t, double, double,   \
                                     std::int32_t*);                                                   \
  template std::vector<std::int32_t> count_errors(const Score*, const std::uint8_t*, std::size_t,      \
                                                  const std::int32_t*, std::size_t, Partition, Ladder, \
                                                  Sketcher, Tally);
FACECOV_INSTANTIATE(float)
FACECOV_INSTANTIATE(double)

}  // namespace facecov
