#include "score/dot_kernel.hpp"

#include <utility>

#include "common/simd.hpp"

namespace facecov::FACECOV_ISA {
namespace {

constexpr std::size_t kGroup = 4;  // independent sums that hide the latency of a multiply-add
// In a PairList the right rows stay cached, but each left row comes from memory, so it is fetched ahead.
constexpr std::size_t kAhead = 32;  // pairs
constexpr std::size_t kFloatsPerLine = 16;

inline void fetch(const float* row, std::size_t size) {
  for (std::size_t at = 0; at < size; at += kFloatsPerLine) __builtin_prefetch(row + at);
}

// Halves each run of 2 × Half lanes by adding its two halves: first the runs of `low`, then of `high`.
template <int Half, int... Lane>
inline Floats fold(Floats low, Floats high, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(low, high, (Lane + Lane / Half * Half)...) +
         __builtin_shufflevector(low, high, (Lane + Lane / Half * Half + Half)...);
#else
  return __builtin_shuffle(low, high, Ints{(Lane + Lane / Half * Half)...}) +
         __builtin_shuffle(low, high, Ints{(Lane + Lane / Half * Half + Half)...});
#endif
}

// With Count = kLanes, lane i of the result is the total of sums[i]. Rotating the lanes of sums[i]
// changes no bit of it.
template <std::size_t Count>
inline Floats totals(const Floats* sums) {
  if constexpr (Count == 1) {
    return sums[0];
  } else {
    return fold<kLanes / Count>(totals<Count / 2>(sums), totals<Count / 2>(sums + Count / 2),
                                std::make_integer_sequence<int, kLanes>{});
  }
}

inline Floats load_part(const float* source, std::size_t count) {
  Floats value{};
  __builtin_memcpy(&value, source, count * sizeof(float));
  return value;
}

// Rows that start `lead` floats after a vector's boundary are read from that boundary, since loads that
// straddle cache lines run at half speed. The neighbouring rows' floats are masked, and the lanes rotate.
inline void dot_group(const float* const* left, const float* const* right, std::size_t size, std::size_t lead,
                      Ints own, Floats* out) {
  Floats sums[kGroup] = {};
  const auto add = [&](std::size_t at, const auto& read) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < kGroup; ++k) {
      sums[k] = multiply_add(read(left[k] - lead + at), read(right[k] - lead + at), sums[k]);
    }
  };
  std::size_t at = 0;
  if (lead > 0) {
    add(at, [own](const float* source) { return own ? load<Floats>(source) : Floats{}; });
    at = kLanes;
  }
  for (; at + kLanes <= size; at += kLanes) add(at, [](const float* source) { return load<Floats>(source); });
  if (lead > 0) add(at, [own](const float* source) { return own ? Floats{} : load<Floats>(source); });
  if (at < size) add(at, [&](const float* source) { return load_part(source, size - at); });
#pragma GCC unroll 4
  for (std::size_t k = 0; k < kGroup; ++k) out[k] = sums[k];
}

}  // namespace

void dot_pairs(const Matrix& vectors, const std::int32_t* a, const std::int32_t* b, std::size_t count,
               float* out) {
  const std::size_t size = vectors.columns;
  const std::size_t lead = size > 0 && size % kLanes == 0
                               ? reinterpret_cast<std::uintptr_t>(vectors.data) / sizeof(float) % kLanes
                               : 0;
  Ints own{};
  for (std::size_t lane = lead; lane < kLanes; ++lane) own[lane] = -1;

  for (std::size_t first = 0; first < count; first += kLanes) {
    const std::size_t used = count - first < kLanes ? count - first : kLanes;
    const float *left[kLanes], *right[kLanes];
    bool inner = true;  // the first and the last row lack a neighbour
    for (std::size_t k = 0; k < kLanes; ++k) {
      const std::size_t pair = first + (k < used ? k : 0);
      const auto i = static_cast<std::size_t>(a[pair]), j = static_cast<std::size_t>(b[pair]);
      left[k] = vectors.data + i * size;
      right[k] = vectors.data + j * size;
      inner &= (i > 0) & (j > 0) & (i + 1 < vectors.rows) & (j + 1 < vectors.rows);
    }
    for (std::size_t next = first + kAhead; next < first + kAhead + kLanes && next < count; ++next) {
      if (a[next] != a[next - 1]) fetch(vectors.data + static_cast<std::size_t>(a[next]) * size, size);
    }
    Floats sums[kLanes];
    for (std::size_t k = 0; k < kLanes; k += kGroup) {
      dot_group(left + k, right + k, size, inner ? lead : 0, own, sums + k);
    }
    const Floats dots = totals<kLanes>(sums);
    if (used == kLanes) {
      store(out + first, dots);
    } else {
      for (std::size_t k = 0; k < used; ++k) out[first + k] = dots[k];
    }
  }
}

void dot_tile(const Matrix& left, const Matrix& right, const Matrix& next, float* out) {
  constexpr std::size_t kRows = kLanes / kGroup;
  const std::size_t size = left.columns, wanted = next.rows * next.columns;
  const std::size_t steps = left.rows / kRows * (right.rows / kGroup);
  const std::size_t share = (wanted / kFloatsPerLine / steps + 1) * kFloatsPerLine;
  std::size_t fetched = 0;
  for (std::size_t i = 0; i < left.rows; i += kRows) {
    for (std::size_t j = 0; j < right.rows; j += kGroup) {
      const float *rows = left.data + i * size, *columns = right.data + j * size;
      if (fetched + share <= wanted) fetch(next.data + fetched, share), fetched += share;
      Floats sums[kLanes] = {};
      for (std::size_t at = 0; at < size; at += kLanes) {
#pragma GCC unroll 16
        for (std::size_t k = 0; k < kLanes; ++k) {
          sums[k] = multiply_add(load<Floats>(rows + k / kGroup * size + at),
                                 load<Floats>(columns + k % kGroup * size + at), sums[k]);
        }
      }
      float dots[kLanes];
      store(dots, totals<kLanes>(sums));
      for (std::size_t row = 0; row < kRows; ++row) {
        __builtin_memcpy(out + (i + row) * right.rows + j, dots + row * kGroup, kGroup * sizeof(float));
      }
    }
  }
}

void scale_dots(const float* dots, float scale, const float* scales, std::size_t count, float* out) {
  const auto cosines = [scale](Floats dot, Floats other) {
    const Floats value = dot * (scale * other), one = Floats{} + 1;
    const Floats capped = value > one ? one : value;
    return capped < -one ? -one : capped;
  };
  std::size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) {
    store(out + at, cosines(load<Floats>(dots + at), load<Floats>(scales + at)));
  }
  const Floats rest = cosines(load_part(dots + at, count - at), load_part(scales + at, count - at));
  __builtin_memcpy(out + at, &rest, (count - at) * sizeof(float));
}

double squared_norm(const float* vector, std::size_t size) {
  double sums[kTilePadding] = {}, total = 0;
  std::size_t at = 0;
  for (; at + kTilePadding <= size; at += kTilePadding) {
    for (std::size_t k = 0; k < kTilePadding; ++k) sums[k] += double{vector[at + k]} * vector[at + k];
  }
  for (; at < size; ++at) total += double{vector[at]} * vector[at];
  for (const double sum : sums) total += sum;
  return total;
}

}  // namespace facecov::FACECOV_ISA
