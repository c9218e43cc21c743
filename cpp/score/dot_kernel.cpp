#include "score/dot_kernel.hpp"

#include <utility>

#include "common/simd.hpp"

namespace facecov::FACECOV_ISA {
namespace {

constexpr std::size_t kGroup = 4;  // independent sums that hide the latency of a multiply-add

// Sums of neighbouring lanes: first those of `low`, then those of `high`.
template <int... Lane>
inline Floats add_neighbours(Floats low, Floats high, std::integer_sequence<int, Lane...>) {
#if defined(__clang__)
  return __builtin_shufflevector(low, high, (2 * Lane)...) +
         __builtin_shufflevector(low, high, (2 * Lane + 1)...);
#else
  return __builtin_shuffle(low, high, Ints{(2 * Lane)...}) +
         __builtin_shuffle(low, high, Ints{(2 * Lane + 1)...});
#endif
}

// With Count = kLanes, lane i of the result is the total of sums[i].
template <std::size_t Count>
inline Floats totals(const Floats* sums) {
  if constexpr (Count == 1) {
    return sums[0];
  } else {
    return add_neighbours(totals<Count / 2>(sums), totals<Count / 2>(sums + Count / 2),
                          std::make_integer_sequence<int, kLanes>{});
  }
}

inline Floats load_part(const float* source, std::size_t count) {
  Floats value{};
  __builtin_memcpy(&value, source, count * sizeof(float));
  return value;
}

inline void dot_group(const float* const* left, const float* const* right, std::size_t size, Floats* out) {
  Floats sums[kGroup] = {};
  std::size_t at = 0;
  for (; at + kLanes <= size; at += kLanes) {
#pragma GCC unroll 4
    for (std::size_t k = 0; k < kGroup; ++k) {
      sums[k] = multiply_add(load<Floats>(left[k] + at), load<Floats>(right[k] + at), sums[k]);
    }
  }
#pragma GCC unroll 4
  for (std::size_t k = 0; k < kGroup; ++k) out[k] = sums[k];
  for (std::size_t k = 0; at < size && k < kGroup; ++k) {
    out[k] = multiply_add(load_part(left[k] + at, size - at), load_part(right[k] + at, size - at), out[k]);
  }
}

}  // namespace

void dot_pairs(const Matrix& vectors, const std::int32_t* a, const std::int32_t* b, std::size_t count,
               float* out) {
  const std::size_t size = vectors.columns;
  for (std::size_t first = 0; first < count; first += kLanes) {
    const std::size_t used = count - first < kLanes ? count - first : kLanes;
    const float *left[kLanes], *right[kLanes];
    for (std::size_t k = 0; k < kLanes; ++k) {
      const std::size_t pair = first + (k < used ? k : 0);
      left[k] = vectors.data + static_cast<std::size_t>(a[pair]) * size;
      right[k] = vectors.data + static_cast<std::size_t>(b[pair]) * size;
    }
    Floats sums[kLanes];
    for (std::size_t k = 0; k < kLanes; k += kGroup) dot_group(left + k, right + k, size, sums + k);
    const Floats dots = totals<kLanes>(sums);
    if (used == kLanes) {
      store(out + first, dots);
    } else {
      for (std::size_t k = 0; k < used; ++k) out[first + k] = dots[k];
    }
  }
}

void dot_tile(const Matrix& left, const Matrix& right, float* out) {
  constexpr std::size_t kRows = kLanes / kGroup;
  const std::size_t size = left.columns;
  for (std::size_t i = 0; i < left.rows; i += kRows) {
    for (std::size_t j = 0; j < right.rows; j += kGroup) {
      const float *rows = left.data + i * size, *columns = right.data + j * size;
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
