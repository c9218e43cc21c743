#include "roc/tally.hpp"

#include <algorithm>
#include <cmath>
#include <limits>
#include <type_traits>

namespace facecov {
namespace {

// Where a pair counts: a row of the tally, or one of these.
using Row = std::int32_t;
constexpr Row kNoError = -1, kUndecided = -2;

constexpr std::size_t kLabelsAhead = 1024;

// For a score between the windows `above` - 1 and `above` of a slice whose rows are `first` to `last`.
template <bool Genuine>
Row row_below(std::int64_t above, std::int64_t first, std::int64_t last) {
  return above == (Genuine ? last : first) ? kNoError : static_cast<Row>(above - !Genuine);
}

template <bool Genuine>
Row row_of_score(double score, std::size_t slice, const ThresholdBins& bins) {
  const std::int64_t first = bins.starts[slice], last = bins.starts[slice + 1] - 1;
  if (std::isnan(score)) return static_cast<Row>(last);
  const std::int64_t above =
      first + std::count_if(bins.tops + first, bins.tops + last, [=](double top) { return top < score; });
  return score >= bins.bottoms[above] ? kUndecided : row_below<Genuine>(above, first, last);
}

// The row of each slice and step, so that most pairs need no search. Steps that a window touches are
// undecided.
template <bool Genuine>
std::vector<Row> rows_of_steps(Steps grid, std::size_t slices, const ThresholdBins& bins) {
  std::vector<Row> rows(slices * grid.count, kUndecided);
  for (std::size_t slice = 0; slice < slices; ++slice) {
    const std::int64_t first = bins.starts[slice], last = bins.starts[slice + 1] - 1;
    Row* own = rows.data() + slice * grid.count;
    std::uint32_t from = 1;
    for (std::int64_t above = first; above <= last; ++above) {
      const double window[] = {std::fmin(bins.bottoms[above], bins.tops[above]), bins.tops[above]};
      std::uint32_t ends[2];
      FACECOV_KERNEL(find_steps)(window, 2, grid, ends);
      if (from < ends[0]) std::fill(own + from, own + ends[0], row_below<Genuine>(above, first, last));
      from = std::max(from, ends[1] + 1);
    }
  }
  rows.resize(rows.size() + grid.count, kNoError);  // for pairs in no slice
  return rows;
}

Steps steps_over(const std::vector<double>& scores) {
  constexpr std::size_t kScoresPerStep = 16, kFewest = 4, kMost = 1024, kSampled = 512;
  double low = std::numeric_limits<double>::max(), high = -low;
  // Scores beyond the range are only slower to count.
  for (std::size_t i = 0; i < scores.size(); i += scores.size() / kSampled + 1) {
    if (std::isfinite(scores[i])) low = std::min(low, scores[i]), high = std::max(high, scores[i]);
  }
  const auto count = static_cast<std::uint32_t>(std::clamp(scores.size() / kScoresPerStep, kFewest, kMost));
  return {low, high > low ? (count - 2) / (high - low) : 1, count};
}

template <class Score>
void gather(const Score* scores, const std::uint8_t* genuine, const Sketcher* sketcher,
            CandidateErrors::Class& own) {
  const std::size_t count = own.pairs.size();
  own.scores.resize(count);
  std::transform(own.pairs.begin(), own.pairs.end(), own.scores.begin(),
                 [=](std::uint32_t pair) { return scores[pair]; });
  own.grid = steps_over(own.scores);
  own.steps.resize(count);
  FACECOV_KERNEL(find_steps)(own.scores.data(), count, own.grid, own.steps.data());
  if (!sketcher) return;
  own.entries.reset(new SketchEntries[(count + kRun - 1) / kRun]);  // make_unique would clear them
  GatheredPairs run;
  for (std::size_t start = 0; start < count; start += kRun) {
    const SubjectRun block{sketcher->a, sketcher->b, genuine, 0};
    sketcher->find_entries(run.gather(block, own.pairs.data() + start, std::min(kRun, count - start)),
                           own.entries[start / kRun]);
  }
}

// The candidates of a run that are errors.
struct RunErrors {
  std::uint32_t candidates[kRun];
  Row rows[kRun];
  std::size_t size = 0;
};

template <bool Genuine, class Cell>
void add_errors(const RunErrors& found, const SketchEntries* entries, std::size_t cells, Tally<Cell> tally) {
  constexpr std::size_t kParts = Genuine ? 1 : SketchEntries::kParts;
  constexpr std::size_t kAhead = 16;  // impostors' cells are scattered beyond the caches, so they are fetched
  const std::size_t size = found.size;
  using Unsigned = std::make_unsigned_t<Cell>;  // the same sums, and an overflow is defined
  auto* sketches = reinterpret_cast<Unsigned*>(tally.sketches);
  const auto row = [&](std::size_t k) { return static_cast<std::size_t>(found.rows[k]); };
  const auto cell = [&](std::size_t k, std::size_t part) {
    return sketches + row(k) * cells + entries->cells[part][found.candidates[k]];
  };
  if (!entries) {
    for (std::size_t k = 0; k < size; ++k) ++tally.errors[2 * row(k) + Genuine];
    return;
  }
#pragma GCC unroll 2
  for (std::size_t k = 0; k < size; ++k) {
    if (!Genuine && k + kAhead < size) {
      __builtin_prefetch(cell(k + kAhead, 0), 1);
      __builtin_prefetch(cell(k + kAhead, 2), 1);
    }
    ++tally.errors[2 * row(k) + Genuine];
    for (std::size_t part = 0; part < kParts; ++part)
      *cell(k, part) += static_cast<Unsigned>(entries->signs[part][found.candidates[k]]);
  }
}

template <bool Genuine, class SliceOf, class Cell>
void count_class(const CandidateErrors& candidates, std::size_t slices, SliceOf slice_of, ThresholdBins bins,
                 Tally<Cell> tally, std::vector<std::int32_t>& undecided) {
  const CandidateErrors::Class& own = Genuine ? candidates.genuine : candidates.impostor;
  if (own.pairs.empty()) return;
  const std::vector<Row> steps_rows = rows_of_steps<Genuine>(own.grid, slices, bins);
  const Row* table = steps_rows.data();
  const std::size_t width = own.grid.count;
  const auto search = [&](std::size_t at) __attribute__((noinline, cold)) {
    const Row row = row_of_score<Genuine>(own.scores[at], slice_of(own.pairs[at]), bins);
    if (row == kUndecided) undecided.push_back(static_cast<std::int32_t>(own.pairs[at]));
    return row;
  };
  RunErrors found;
  for (std::size_t start = 0; start < own.pairs.size(); start += kRun) {
    const std::uint32_t *pairs = own.pairs.data() + start, *steps = own.steps.data() + start;
    const std::size_t size = std::min(kRun, own.pairs.size() - start);
    // Filtering without branches first leaves few that the processor would mispredict.
    std::size_t count = 0;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < size; ++i) {
      Row row = table[slice_of(pairs[i]) * width + steps[i]];
      if (__builtin_expect(row == kUndecided, 0)) row = search(start + i);
      found.candidates[count] = static_cast<std::uint32_t>(i), found.rows[count] = row;
      count += row >= 0;
    }
    found.size = count;
    add_errors<Genuine>(found, tally.sketches ? &own.entries[start / kRun] : nullptr, candidates.sketch_cells,
                        tally);
  }
}

void append(const RunList& list, std::size_t start, std::vector<std::uint32_t>& pairs) {
  const auto added = pairs.insert(pairs.end(), list.indices, list.indices + list.size);
  std::for_each(added, pairs.end(), [=](std::uint32_t& pair) { pair += static_cast<std::uint32_t>(start); });
}

}  // namespace

template <class Score>
CandidateErrors find_candidate_errors(const Score* scores, const std::uint8_t* genuine, std::size_t count,
                                      double floor, double ceiling, const Sketcher* sketcher) {
  CandidateErrors found{{}, {}, count, sketcher ? sketcher->cells() : 0};
  RunList impostors, genuines;
  for (std::size_t start = 0; start < count; start += kRun) {
    const std::size_t size = std::min(kRun, count - start);
    if constexpr (std::is_same_v<Score, float>) {
      FACECOV_KERNEL(list_candidates)(scores + start, genuine + start, size, floor, ceiling, impostors,
                                      genuines);
    } else {
      FACECOV_KERNEL(list_candidates_wide)(scores + start, genuine + start, size, floor, ceiling, impostors,
                                           genuines);
    }
    append(impostors, start, found.impostor.pairs);
    append(genuines, start, found.genuine.pairs);
  }
  gather(scores, genuine, sketcher, found.impostor);
  gather(scores, genuine, sketcher, found.genuine);
  return found;
}

template CandidateErrors find_candidate_errors(const float*, const std::uint8_t*, std::size_t, double, double,
                                               const Sketcher*);
template CandidateErrors find_candidate_errors(const double*, const std::uint8_t*, std::size_t, double,
                                               double, const Sketcher*);

template <class Cell>
std::vector<std::int32_t> count_errors(const CandidateErrors& candidates, Partition partition,
                                       ThresholdBins bins, Tally<Cell> tally) {
  checked(bins.starts[partition.slices], std::numeric_limits<Row>::max());
  std::vector<std::int32_t> undecided;
  const auto count = [&](auto slice_of) {
    count_class<false>(candidates, partition.slices, slice_of, bins, tally, undecided);
    count_class<true>(candidates, partition.slices, slice_of, bins, tally, undecided);
  };
  if (partition.labels) {
    count([labels = partition.labels, limit = partition.slices + 1](std::size_t pair) {
      __builtin_prefetch(labels + pair + kLabelsAhead);
      return checked(labels[pair], limit);
    });
  } else {
    count([](std::size_t) { return std::size_t{0}; });
  }
  return undecided;
}

template std::vector<std::int32_t> count_errors(const CandidateErrors&, Partition, ThresholdBins,
                                                Tally<std::int32_t>);
template std::vector<std::int32_t> count_errors(const CandidateErrors&, Partition, ThresholdBins,
                                                Tally<std::int64_t>);

}  // namespace facecov
