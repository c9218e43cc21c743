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

// A tile's vectors hold one sum for each of kLanes rows of the panel. So what are the lanes of dot_pairs
// are passes here, over every kLanes-th number, and no sum ever crosses a vector.
constexpr std::size_t kVectors = 2, kWidth = kVectors * kLanes, kSums = kStripRows * kVectors;
static_assert(kPanelPadding % kWidth == 0 && kPanelRows % kPanelPadding == 0);

// Passes run in the order in which `totals` joins the lanes: 0, 4, 2, 6, 1 and so on for eight.
constexpr std::size_t lane_of(std::size_t pass) {
  std::size_t lane = 0;
  for (std::size_t bit = 1; bit < kLanes; bit *= 2) lane = 2 * lane + ((pass & bit) != 0);
  return lane;
}

// `count` rows from `first` on. The last row stands in for any that are lacking.
inline void repeat_last(const Matrix& matrix, std::size_t first, std::size_t count, const float** rows) {
  for (std::size_t k = 0; k < count; ++k)
    rows[k] = matrix.data + (first + k < matrix.rows ? first + k : matrix.rows - 1) * matrix.columns;
}

inline void dot_strip(const float* const* rows, std::size_t size, const float* panel, float* out) {
  Floats waiting[__builtin_ctz(kLanes)][kSums];  // the totals of 1, 2, 4... passes
  for (std::size_t pass = 0;; ++pass) {
    Floats sums[kSums] = {};
#pragma GCC unroll 4
    for (std::size_t at = lane_of(pass); at < size; at += kLanes, panel += kWidth) {
#pragma GCC unroll 12
      for (std::size_t k = 0; k < kSums; ++k) {
        const Floats number = rows[k / kVectors][at] - Floats{};
        sums[k] = multiply_add(number, load<Floats>(panel + k % kVectors * kLanes), sums[k]);
      }
    }
    std::size_t level = 0;
    for (; pass >> level & 1; ++level) {
#pragma GCC unroll 12
      for (std::size_t k = 0; k < kSums; ++k) sums[k] += waiting[level][k];
    }
    if (pass + 1 == kLanes) {
#pragma GCC unroll 12
      for (std::size_t k = 0; k < kSums; ++k)
        store(out + k / kVectors * kPanelRows + k % kVectors * kLanes, sums[k]);
      return;
    }
#pragma GCC unroll 12
    for (std::size_t k = 0; k < kSums; ++k) waiting[level][k] = sums[k];
  }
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

void pack_panel(const Matrix& rows, float* panel) {
  for (std::size_t first = 0; first < rows.rows; first += kWidth) {
    const float* own[kWidth];
    repeat_last(rows, first, kWidth, own);
    for (std::size_t pass = 0; pass < kLanes; ++pass) {
      for (std::size_t at = lane_of(pass); at < rows.columns; at += kLanes) {
        for (const float* row : own) *panel++ = row[at];
      }
    }
  }
}

void dot_tile(const Matrix& strip, const Matrix& panel, const Matrix& next, float* out) {
  const float* rows[kStripRows];
  repeat_last(strip, 0, kStripRows, rows);
  const std::size_t wanted = next.rows * next.columns, share = wanted * kWidth / kPanelRows;
  for (std::size_t first = 0; first < panel.rows; first += kWidth) {
    fetch(next.data + first / kWidth * share, share);
    dot_strip(rows, strip.columns, panel.data + first * panel.columns, out + first);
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
  if (at == count) return;
  const Floats rest = cosines(load_part(dots + at, count - at), load_part(scales + at, count - at));
  __builtin_memcpy(out + at, &rest, (count - at) * sizeof(float));
}

double squared_norm(const float* vector, std::size_t size) {
  double sums[kFloatsPerLine] = {}, total = 0;
  std::size_t at = 0;
  for (; at + kFloatsPerLine <= size; at += kFloatsPerLine) {
    for (std::size_t k = 0; k < kFloatsPerLine; ++k) sums[k] += double{vector[at + k]} * vector[at + k];
  }
  for (; at < size; ++at) total += double{vector[at]} * vector[at];
  for (const double sum : sums) total += sum;
  return total;
}

}  // namespace facecov::FACECOV_ISA
