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

  constexpr std::size_t kCells = (kSlices + 1) * 2 * (kBins + 1);
  constexpr std::uint16_t kNearlyFull = 65530;  // so that some counts carry
  std::vector<std::uint16_t> low(kCells, kNearlyFull);
  std::vector<std::uint32_t> high(kCells);
  std::vector<std::int64_t> expected(kCells, kNearlyFull);
  count_places(places.data(), kPairs, {sample.labels.data(), kSlices}, 0, kBins, {low.data(), high.data()});
  for (std::size_t i = 0; i < kPairs; ++i) {
    std::size_t bin = 0;
    while (bin + 1 < kBins && edges[bin + 1] <= wide[i]) ++bin;
    ++expected[(2u * sample.labels[i] + sample.genuine[i]) * (kBins + 1) +
               (std::isnan(wide[i]) ? kBins : bin)];
  }
  for (std::size_t i = 0; i < kCells; ++i) CHECK(low[i] + std::int64_t{65536} * high[i] == expected[i]);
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
                                      Tally<std::int32_t>{&errors[0][0], nullptr});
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

void sketches_agree_with_counting(std::size_t streak, bool labelled) {
  constexpr std::size_t kSubjects = 9;
  std::vector<std::int32_t> a(kPairs), b(kPairs);
  std::vector<std::uint8_t> genuine(kPairs);
  for (std::size_t i = 0; i < kPairs; ++i) {
    a[i] = static_cast<std::int32_t>(i / 700), b[i] = static_cast<std::int32_t>(i / streak % 7);
    genuine[i] = a[i] == b[i] && i % 5 != 0;
  }
  const auto salts = random_values<std::uint32_t>(kSubjects, 0, UINT32_MAX);
  const Sketcher sketcher{a.data(), b.data(), {salts.data(), kSubjects, 4, 16}};
  std::vector<Label> labels(kPairs);
  for (std::size_t i = 0; labelled && i < kPairs; ++i) labels[i] = static_cast<Label>(i / 29 % 11 / 5);
  const std::size_t cells = sketcher.cells();
  std::vector<std::int64_t> sketches((kSlices + 1) * cells), expected(sketches.size());
  bool seen[(kSlices + 1) * kSubjects] = {}, present[(kSlices + 1) * kSubjects] = {};
  count_subjects(genuine.data(), kPairs, {labelled ? labels.data() : nullptr, kSlices}, sketcher,
                 sketches.data(), seen);

  const auto sign = [](std::uint32_t salt) { return salt >> 31 ? -1 : 1; };
  for (std::size_t pair = 0; pair < kPairs; ++pair) {
    const auto i = static_cast<std::size_t>(a[pair]), j = static_cast<std::size_t>(b[pair]);
    present[labels[pair] * kSubjects + i] = present[labels[pair] * kSubjects + j] = true;
    std::int64_t* own = expected.data() + labels[pair] * cells;
    own[(genuine[pair] ? 0 : 4) + i % 4] += sign(salts[i]);
    if (genuine[pair]) continue;
    own[4 + j % 4] += sign(salts[j]);
    own[8 + (std::max(i, j) * (std::max(i, j) + 1) / 2 + std::min(i, j)) % 16] += sign(salts[i] * salts[j]);
  }
  CHECK(std::equal(sketches.data(), sketches.data() + kSlices * cells, expected.data()));
  CHECK(std::equal(seen, seen + kSlices * kSubjects, present));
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
  for (const bool labelled : {false, true}) {
    sketches_agree_with_counting(1, labelled);
    sketches_agree_with_counting(13, labelled);
  }
  numbers_fall_in_their_bins();
}

}  // namespace facecov
