#include <algorithm>
#include <cmath>
#include <cstdint>

#include "check.hpp"
#include "roc/scan_kernel.hpp"
#include "roc/tally.hpp"

namespace facecov {
namespace {

constexpr std::size_t kPairs = 3001, kSlices = 2;
constexpr std::uint32_t kBins = 64;

template <class Score>
struct Sample {
  std::vector<Score> scores = random_values<Score>(kPairs, -1.1, 1.1);
  std::vector<std::uint8_t> genuine = random_values<std::uint8_t>(kPairs, 0, 2);
  std::vector<Label> labels = random_values<Label>(kPairs, 0, kSlices + 1);

  // Many scores lie exactly on a bin's edge or a threshold, and some are missing.
  Sample() {
    for (std::size_t i = 0; i < kPairs; i += 3) scores[i] = std::round(scores[i] * 8) / 8;
    for (std::size_t i = 0; i < kPairs; i += 50) scores[i] = NAN;
  }
};

void histograms_agree_with_counting() {
  const Sample<float> sample;
  const std::vector<double> wide(sample.scores.begin(), sample.scores.end());
  std::vector<double> edges{-INFINITY};
  for (std::uint32_t bin = 1; bin < kBins; ++bin) edges.push_back(2.0 * bin / kBins - 1);
  std::vector<std::uint32_t> places(kPairs), searched(kPairs);
  FACECOV_KERNEL(place_cosines)(sample.scores.data(), sample.genuine.data(), kPairs, kBins, places.data());
  place_scores(wide.data(), sample.genuine.data(), kPairs, edges.data(), kBins, searched.data());
  CHECK(places == searched);

  std::vector<std::int64_t> counts((kSlices + 1) * 2 * (kBins + 1)), expected(counts.size());
  count_places(places.data(), kPairs, {sample.labels.data(), kSlices}, 0, kBins, counts.data());
  for (std::size_t i = 0; i < kPairs; ++i) {
    std::size_t bin = 0;
    while (bin + 1 < kBins && edges[bin + 1] <= wide[i]) ++bin;
    ++expected[(2u * sample.labels[i] + sample.genuine[i]) * (kBins + 1) +
               (std::isnan(wide[i]) ? kBins : bin)];
  }
  CHECK(counts == expected);
}

template <class Score>
void errors_agree_with_counting() {
  const Sample<Score> sample;
  const std::int64_t starts[] = {0, 3, 6};
  const double tops[] = {-0.25, 0.5, INFINITY, 0.125, 0.375, INFINITY},
               exact[] = {NAN, NAN, NAN, NAN, NAN, NAN};
  const CandidateErrors candidates =
      find_candidate_errors(sample.scores.data(), sample.genuine.data(), kPairs, -0.25, 0.5, nullptr);
  std::int64_t errors[6][2] = {};
  const auto undecided = count_errors(candidates, {sample.labels.data(), kSlices}, {starts, tops, exact},
                                      {&errors[0][0], nullptr});
  CHECK(undecided.empty());
  for (std::size_t slice = 0; slice < kSlices; ++slice) {
    const std::int64_t first = starts[slice], failures = starts[slice + 1] - 1;
    for (std::int64_t window = first; window < failures; ++window) {
      std::int64_t false_matches = 0, false_non_matches = 0;
      for (std::size_t i = 0; i < kPairs; ++i) {
        if (sample.labels[i] != slice) continue;
        const bool match = sample.scores[i] > tops[window];
        false_matches += match && !sample.genuine[i];
        false_non_matches += !match && sample.genuine[i];
      }
      for (std::int64_t row = window; row < failures; ++row) false_matches -= errors[row][0];
      for (std::int64_t row = first; row <= window; ++row) false_non_matches -= errors[row][1];
      CHECK(false_matches == 0);
      CHECK(false_non_matches == errors[failures][1]);
    }
  }
}

void streaks_add_up_to_their_pairs() {
  constexpr std::size_t kSubjects = 9;
  std::vector<std::int32_t> a(kPairs), b(kPairs);
  std::vector<std::uint8_t> genuine(kPairs);
  for (std::size_t i = 0; i < kPairs; ++i) {
    a[i] = static_cast<std::int32_t>(i / 700), b[i] = static_cast<std::int32_t>(i / 13 % 7);
    genuine[i] = a[i] == b[i] && i % 5 != 0;
  }
  const auto salts = random_values<std::uint32_t>(kSubjects, 0, UINT32_MAX);
  const Sketcher sketcher{a.data(), b.data(), salts.data(), kSubjects, 8, 16};
  const std::vector<Label> zeros(kPairs);  // labelled pairs are added one by one
  std::vector<std::int64_t> together(2 * sketcher.cells()), apart(together.size());
  bool seen[2][2 * kSubjects] = {};
  count_subjects(genuine.data(), kPairs, {nullptr, 1}, sketcher, together.data(), seen[0]);
  count_subjects(genuine.data(), kPairs, {zeros.data(), 1}, sketcher, apart.data(), seen[1]);
  CHECK(together == apart);
  for (const auto& marks : seen) CHECK(std::count(std::begin(marks), std::end(marks), true) == 7);
}

void numbers_fall_in_their_bins() {
  const std::vector<double> values = Sample<double>().scores, edges{-0.5, 0, 0.25};
  const auto a = random_values<std::int32_t>(kPairs, 0, kPairs),
             b = random_values<std::int32_t>(kPairs, 0, kPairs);
  const Label table[] = {10, 11, 12, 13, 14};
  for (const PairValue kind : {PairValue::mean, PairValue::difference, PairValue::minimum}) {
    std::vector<Label> labels(kPairs);
    label_numbers(values.data(), kPairs, kind, edges.data(), edges.size(), table,
                  {a.data(), b.data(), kPairs}, labels.data());
    for (std::size_t i = 0; i < kPairs; ++i) {
      const double x = values.data()[a[i]], y = values.data()[b[i]];
      const double joint[] = {(x + y) / 2, std::abs(x - y), std::min(x, y)};
      const auto rank =
          std::upper_bound(edges.begin(), edges.end(), joint[static_cast<int>(kind)]) - edges.begin();
      CHECK(labels[i] == table[std::isnan(x + y) ? 4 : rank]);
    }
  }
}

}  // namespace

void test_roc() {
  histograms_agree_with_counting();
  errors_agree_with_counting<float>();
  errors_agree_with_counting<double>();
  streaks_add_up_to_their_pairs();
  numbers_fall_in_their_bins();
}

}  // namespace facecov
