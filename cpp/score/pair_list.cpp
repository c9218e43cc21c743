#include "score/pair_list.hpp"

#include <algorithm>
#include <array>
#include <numeric>
#include <stdexcept>

#include "common/parallel.hpp"

namespace facecov {
namespace {

// An entry is the lower row's place in its tile, then the higher row's place in its band.
constexpr unsigned kBandBits = 11, kTileBits = 32 - kBandBits, kDigitBits = (kTileBits + 1) / 2;
constexpr std::uint32_t kBandMask = (1u << kBandBits) - 1, kDigitMask = (1u << kDigitBits) - 1;
constexpr std::size_t kLongestSort = std::size_t{1} << 21;  // bounds each thread's scratch
constexpr std::size_t kMostRows = std::size_t{1} << 26;     // the tiles grow as their square

std::size_t within_limit(std::size_t rows) {
  if (rows > kMostRows) throw std::invalid_argument("pairs can be listed among at most 2**26 rows");
  return rows;
}

void sort_by_digit(const std::uint32_t* source, std::size_t count, unsigned shift, std::uint32_t* target) {
  std::array<std::uint32_t, kDigitMask + 1> starts{};
  for (std::size_t i = 0; i < count; ++i) ++starts[source[i] >> shift & kDigitMask];
  std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), 0u);
  for (std::size_t i = 0; i < count; ++i) target[starts[source[i] >> shift & kDigitMask]++] = source[i];
}

}  // namespace

PairList::PairList(std::size_t rows)
    : rows_(within_limit(rows)),
      bands_((rows >> kBandBits) + 1),
      tiles_(bands_ * ((rows >> kTileBits) + 1)) {}

void PairList::add(const Pairs& pairs) {
  for (std::size_t i = 0; i < pairs.count; ++i) {
    const auto a = static_cast<std::uint32_t>(pairs.a[i]), b = static_cast<std::uint32_t>(pairs.b[i]);
    const std::uint32_t lower = std::min(a, b), higher = a ^ b ^ lower;
    auto& tile = tiles_[(lower >> kTileBits) * bands_ + (higher >> kBandBits)];
    tile.push_back(lower << kBandBits | (higher & kBandMask));
  }
  size_ += pairs.count;
}

void PairList::sort(std::size_t threads) {
  std::vector<std::vector<std::uint32_t>> scratch(std::clamp<std::size_t>(threads, 1, tiles_.size()));
  parallel_for(tiles_.size(), threads, [&](std::size_t task, std::size_t worker) {
    auto& tile = tiles_[task];
    for (std::size_t start = 0; start < tile.size(); start += kLongestSort) {
      const std::size_t count = std::min(kLongestSort, tile.size() - start);
      scratch[worker].resize(2 * count);
      std::uint32_t *entries = scratch[worker].data(), *spare = entries + count;
      const auto first = tile.begin() + static_cast<std::ptrdiff_t>(start);
      std::copy_n(first, count, entries);
      sort_by_digit(entries, count, kBandBits, spare);
      sort_by_digit(spare, count, kBandBits + kDigitBits, entries);
      std::copy_n(entries, count, first);
    }
  });
}

void PairList::read(Span span, std::int32_t* lower, std::int32_t* higher) const {
  std::size_t skip = span.start, left = span.size();
  for (std::size_t index = 0; left > 0; ++index) {
    const auto& tile = tiles_[index];
    if (skip >= tile.size()) {
      skip -= tile.size();
      continue;
    }
    const auto first_lower = static_cast<std::uint32_t>(index / bands_ << kTileBits);
    const auto first_higher = static_cast<std::uint32_t>(index % bands_ << kBandBits);
    const std::size_t count = std::min(left, tile.size() - skip);
    auto* entries = reinterpret_cast<std::uint32_t*>(higher);
    std::copy_n(tile.begin() + static_cast<std::ptrdiff_t>(skip), count, entries);
    for (std::size_t i = 0; i < count; ++i) {
      lower[i] = static_cast<std::int32_t>(first_lower | entries[i] >> kBandBits);
      higher[i] = static_cast<std::int32_t>(first_higher | (entries[i] & kBandMask));
    }
    lower += count, higher += count, left -= count, skip = 0;
  }
}

}  // namespace facecov
