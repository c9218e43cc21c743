#include <algorithm>
#include <cmath>
#include <cstdint>
#include <utility>

#include "check.hpp"
#include "score/cosine.hpp"
#include "score/pair_list.hpp"

namespace facecov {
namespace {

constexpr std::size_t kFaces = 37, kThreads = 2, kUnacquired = 5;
constexpr double kFloatError = 2e-6;

double dot(const Matrix& left, std::size_t i, const Matrix& right, std::size_t j) {
  double sum = 0;
  for (std::size_t k = 0; k < left.columns; ++k) {
    sum += double{left.data[i * left.columns + k]} * right.data[j * right.columns + k];
  }
  return sum;
}

void cosines_agree_with_float64(const Matrix& vectors) {
  std::vector<double> lengths(kFaces);
  norms(vectors, lengths.data(), kThreads);
  std::vector<float> scales;
  for (std::size_t i = 0; i < kFaces; ++i) {
    CHECK(std::abs(lengths[i] - std::sqrt(dot(vectors, i, vectors, i))) < 1e-12);
    scales.push_back(i == kUnacquired ? NAN : static_cast<float>(1 / lengths[i]));
  }
  std::vector<std::int32_t> a, b;
  for (std::size_t pair = 0; pair < kFaces * kFaces; ++pair) {
    a.push_back(static_cast<std::int32_t>(pair / kFaces));
    b.push_back(static_cast<std::int32_t>(pair % kFaces));
  }
  std::vector<float> listed(a.size()), tiled(a.size());
  cosines({vectors, scales.data()}, {a.data(), b.data(), a.size()}, listed.data(), kThreads);
  cosine_tile({vectors, scales.data()}, {0, kFaces}, {0, kFaces}, tiled.data());
  for (std::size_t pair = 0; pair < a.size(); ++pair) {
    const std::size_t i = pair / kFaces, j = pair % kFaces;
    if (i == kUnacquired || j == kUnacquired) {
      CHECK(std::isnan(listed[pair]) && std::isnan(tiled[pair]));
      continue;
    }
    CHECK(std::abs(listed[pair] - dot(vectors, i, vectors, j) / lengths[i] / lengths[j]) < kFloatError);
    CHECK(std::abs(listed[pair]) <= 1);
    // A threshold that one path finds must hold in the other, so the bits must agree.
    CHECK(listed[pair] == tiled[pair]);
    CHECK(listed[pair] == listed[j * kFaces + i]);
  }
}

void projection_agrees_with_float64(const Matrix& vectors) {
  constexpr std::size_t kOutputs = 19;
  const auto weights = random_values<float>(kOutputs * vectors.columns, -0.1, 0.1);
  const Matrix projection{weights.data(), kOutputs, vectors.columns};
  std::vector<float> out(kFaces * kOutputs);
  project(vectors, projection, out.data(), kThreads);
  for (std::size_t at = 0; at < out.size(); ++at) {
    CHECK(std::abs(out[at] - dot(vectors, at / kOutputs, projection, at % kOutputs)) < kFloatError);
  }
}

void fusion_follows_the_rule() {
  constexpr std::size_t kPairs = 9001;  // several tasks
  const float weights[] = {0.25f, 0.75f}, thr = 0.75f, alpha = 0.8f;
  const auto scores = random_values<float>(2 * kPairs, -1, 1);
  const auto a = random_values<std::int32_t>(kPairs, 0, kFaces),
             b = random_values<std::int32_t>(kPairs, 0, kFaces);
  auto detected = random_values<float>(kFaces, 0.6, 1);
  detected[0] = thr, detected[1] = NAN;
  std::vector<float> out(kPairs);
  fuse({scores.data(), 2, kPairs}, {weights, detected.data(), thr, alpha}, {a.data(), b.data(), kPairs},
       out.data(), kThreads);
  for (std::size_t i = 0; i < kPairs; ++i) {
    const bool low = std::fmin(detected.data()[a[i]], detected.data()[b[i]]) <= thr;
    const double mean = double{weights[0]} * scores[i] + double{weights[1]} * scores[kPairs + i];
    CHECK(std::abs(out[i] - mean * (low ? alpha : 1)) < kFloatError);
  }
}

void pair_list_keeps_every_pair() {
  constexpr std::size_t kRows = 3'000'000, kPairs = 5000;
  const auto a = random_values<std::int32_t>(kPairs, 0, kRows),
             b = random_values<std::int32_t>(kPairs, 0, kRows);
  PairList list(kRows);
  list.add({a.data(), b.data(), kPairs});
  list.sort(kThreads);
  std::vector<std::int32_t> lower(kPairs), higher(kPairs);
  list.read({0, kPairs}, lower.data(), higher.data());
  std::vector<std::pair<std::int32_t, std::int32_t>> given, kept;
  for (std::size_t i = 0; i < kPairs; ++i) {
    given.emplace_back(std::minmax(a[i], b[i]));
    kept.emplace_back(lower[i], higher[i]);
  }
  CHECK(std::is_permutation(given.begin(), given.end(), kept.begin()));
}

}  // namespace

void test_score() {
  for (const std::size_t size : {1u, 3u, 16u, 70u, 128u, 512u}) {
    const auto values = random_values<float>(kFaces * size + 3, -1, 1);
    // Rows that start off a vector's boundary take another path.
    for (const std::size_t offset : {0u, 1u, 3u})
      cosines_agree_with_float64({values.data() + offset, kFaces, size});
    projection_agrees_with_float64({values.data(), kFaces, size});
  }
  fusion_follows_the_rule();
  pair_list_keeps_every_pair();
}

}  // namespace facecov
