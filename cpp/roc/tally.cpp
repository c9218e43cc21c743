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

constexpr std::size_t entries_per_pair(bool genuine) { return genuine ? 1 : 3; }

// For each slice, the score beyond which a pair of this class is right at every threshold.
std::vector<double> limits_of_error(const ThresholdBins& bins, std::size_t slices, bool genuine) {
  std::vector<double> limits(slices + 1, genuine ? -kInfinity : kInfinity);
  for (std::size_t slice = 0; slice < slices; ++slice) {
    const std::int64_t first = bins.starts[slice], last = bins.starts[slice + 1] - 1;
    if (last == first) continue;
    limits[slice] = genuine ? bins.tops[last - 1] : std::fmin(bins.bottoms[first], bins.tops[first]);
  }
  return limits;
}

// Each slice's tops, padded to one length: a loop whose length varied would be mispredicted.
class EvenTops {
 public:
  EvenTops(const ThresholdBins& bins, std::size_t slices) {
    for (std::size_t slice = 0; slice < slices; ++slice) {
      const auto windows = static_cast<std::size_t>(bins.starts[slice + 1] - bins.starts[slice] - 1);
      width_ = std::max(width_, (windows + kGroup - 1) / kGroup * kGroup);
    }
    tops_.assign(slices * width_, kInfinity);
    for (std::size_t slice = 0; slice < slices; ++slice) {
      std::copy(bins.tops + bins.starts[slice], bins.tops + bins.starts[slice + 1] - 1,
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

template <bool Genuine, class Score>
void gather(const Score* scores, const Sketcher* sketcher, CandidateErrors::Class& own) {
  own.scores.resize(own.pairs.size());
  std::transform(own.pairs.begin(), own.pairs.end(), own.scores.begin(),
                 [=](std::uint32_t pair) { return scores[pair]; });
  if (!sketcher) return;
  own.entries.resize(own.pairs.size() * entries_per_pair(Genuine));
  CandidateErrors::Entry* next = own.entries.data();
  for (const std::uint32_t pair : own.pairs) {
    sketcher->cells_of(pair, Genuine, [&](std::size_t cell, std::int32_t sign) {
      *next++ = {static_cast<std::uint32_t>(cell), sign};
    });
  }
}

template <bool Genuine>
void count_class(const CandidateErrors& candidates, Partition partition, ThresholdBins bins, Tally tally,
                 std::vector<std::int32_t>& undecided) {
  const CandidateErrors::Class& own = Genuine ? candidates.genuine : candidates.impostor;
  const std::vector<double> limits = limits_of_error(bins, partition.slices, Genuine);
  const EvenTops tops(bins, partition.slices);
  constexpr std::size_t kEntries = entries_per_pair(Genuine);
  const std::size_t cells = candidates.sketch_cells;
  std::uint32_t kept[kRun], slices[kRun];
  struct {
    std::int64_t* cell;
    std::int32_t sign;
  } pending[kRun * kEntries];
  for (std::size_t start = 0; start < own.pairs.size(); start += kRun) {
    // Filtering without branches first leaves few that the processor would mispredict.
    std::size_t size = 0;
    for (std::size_t at = start, stop = std::min(own.pairs.size(), start + kRun); at < stop; ++at) {
      const std::size_t slice = partition.of(own.pairs[at]);
      kept[size] = static_cast<std::uint32_t>(at);
      slices[size] = static_cast<std::uint32_t>(slice);
      size += !(Genuine ? own.scores[at] > limits[slice] : own.scores[at] < limits[slice]);
    }
    std::size_t waiting = 0;
    for (std::size_t k = 0; k < size; ++k) {
      const std::size_t slice = slices[k];
      if (slice == partition.slices) continue;
      const double score = own.scores[kept[k]];
      const auto first = static_cast<std::size_t>(bins.starts[slice]);
      const auto last = static_cast<std::size_t>(bins.starts[slice + 1]) - 1;
      std::size_t row = last;
      if (!std::isnan(score)) {
        row = first + tops.below(slice, score);
        if (score >= bins.bottoms[row]) {
          undecided.push_back(static_cast<std::int32_t>(own.pairs[kept[k]]));
          continue;
        }
        if (row == (Genuine ? last : first)) continue;
        row -= !Genuine;
      }
      ++tally.errors[2 * row + Genuine];
      // The sketches outgrow the caches, so their cells are fetched now and added to later.
      for (std::size_t i = 0; tally.sketches && i < kEntries; ++i) {
        const CandidateErrors::Entry entry = own.entries[kept[k] * kEntries + i];
        std::int64_t* cell = tally.sketches + row * cells + entry.cell;
        __builtin_prefetch(cell, 1);
        pending[waiting++] = {cell, entry.sign};
      }
    }
    for (std::size_t k = 0; k < waiting; ++k) *pending[k].cell += pending[k].sign;
  }
}

}  // namespace

template <class Score>
CandidateErrors find_candidate_errors(const Score* scores, const std::uint8_t* genuine, std::size_t count,
                                      double floor, double ceiling, const Sketcher* sketcher) {
  CandidateErrors found{{}, {}, count, sketcher ? sketcher->cells() : 0};
  std::uint8_t marks[kRun];
  std::uint32_t marked[kRun];
  for (std::size_t start = 0; start < count; start += kRun) {
    const std::size_t size = std::min(kRun, count - start);
    if constexpr (std::is_same_v<Score, float>) {
      FACECOV_KERNEL(mark_candidates)(scores + start, genuine + start, size, floor, ceiling, marks);
    } else {
      FACECOV_KERNEL(mark_candidates_wide)(scores + start, genuine + start, size, floor, ceiling, marks);
    }
    std::for_each_n(marked, list_marked(marks, size, marked), [&](std::size_t i) {
      (genuine[start + i] ? found.genuine : found.impostor)
          .pairs.push_back(static_cast<std::uint32_t>(start + i));
    });
  }
  gather<false>(scores, sketcher, found.impostor);
  gather<true>(scores, sketcher, found.genuine);
  return found;
}

template CandidateErrors find_candidate_errors(const float*, const std::uint8_t*, std::size_t, double, double,
                                               const Sketcher*);
template CandidateErrors find_candidate_errors(const double*, const std::uint8_t*, std::size_t, double,
                                               double, const Sketcher*);

std::vector<std::int32_t> count_errors(const CandidateErrors& candidates, Partition partition,
                                       ThresholdBins bins, Tally tally) {
  std::vector<std::int32_t> undecided;
  count_class<false>(candidates, partition, bins, tally, undecided);
  count_class<true>(candidates, partition, bins, tally, undecided);
  return undecided;
}

}  // namespace facecov
