#include "align/warp_kernel.hpp"

#include "common/simd.hpp"

namespace facecov::FACECOV_ISA {
namespace {

// Rows are done in runs, one step at a time, so that each step's loop stays in registers.
constexpr std::size_t kRun = 128;

using Longs = std::uint64_t __attribute__((vector_size(8 * kLanes)));
using Colour = float __attribute__((vector_size(16)));  // the fourth lane is unused

// The samples of one tap along a run.
struct Samples {
  alignas(64) std::int32_t offsets[kRun];
  float right[kRun], down[kRun];
  std::uint64_t pairs[2][kRun];  // of neighbouring pixels, in the upper row and the lower
};

Floats clamp(Floats value, Floats high) {
  const Floats low_side = value > 0 ? value : Floats{};  // NaN becomes 0 too
  return low_side < high ? low_side : high;
}

void locate(const Patch& patch, const Affine& map, double x, double y, std::size_t count, Samples& samples) {
  const auto start_x = static_cast<float>(map.xx * x + map.xy * y + map.x0);
  const auto start_y = static_cast<float>(map.yx * x + map.yy * y + map.y0);
  const auto step_x = static_cast<float>(map.xx), step_y = static_cast<float>(map.yx);
  const Floats last_x = to_floats(Ints{} + (patch.width - 1)),
               last_y = to_floats(Ints{} + (patch.height - 1));
  const std::int32_t stride = patch.stride;
  Floats steps{};
  for (std::size_t lane = 0; lane < kLanes; ++lane) steps[lane] = static_cast<float>(lane);
  for (std::size_t i = 0; i < count; i += kLanes, steps += static_cast<float>(kLanes)) {
    const Floats at_x = clamp(start_x + steps * step_x, last_x),
                 at_y = clamp(start_y + steps * step_y, last_y);
    const Ints column = truncate(at_x), row = truncate(at_y);
    store(samples.offsets + i, row * stride + 3 * column);
    store(samples.right + i, at_x - to_floats(column));
    store(samples.down + i, at_y - to_floats(row));
  }
}

void gather(const Patch& patch, std::size_t count, Samples& samples) {
  const std::uint8_t *upper = patch.pixels, *lower = upper + patch.stride;
  // Volatile, or GCC builds vectors from these loads, which is slower than storing them.
  const volatile std::int32_t* offsets = samples.offsets;
  std::uint64_t* pairs = samples.pairs[0];
  std::uint64_t* lower_pairs = samples.pairs[1];
  for (std::size_t i = 0; i < count; i += kLanes, offsets += kLanes, pairs += kLanes, lower_pairs += kLanes) {
#pragma GCC unroll 16
    for (std::size_t lane = 0; lane < kLanes; ++lane) {
      const std::int32_t offset = offsets[lane];
      pairs[lane] = load<std::uint64_t>(upper + offset);
      lower_pairs[lane] = load<std::uint64_t>(lower + offset);
    }
  }
}

// The mean of the taps at kLanes pixels from `i` on, each in the low three bytes of its lane.
template <int Taps>
Ints blend(const Samples (&taps)[Taps], std::size_t i) {
  Floats sums[3] = {};
  for (const Samples& samples : taps) {
    const auto right = load<Floats>(samples.right + i), down = load<Floats>(samples.down + i);
    Ints corners[4];
    for (int row = 0; row < 2; ++row) {
      Longs pairs;
      __builtin_memcpy(&pairs, samples.pairs[row] + i, sizeof pairs);
      corners[2 * row] = __builtin_convertvector(pairs, Ints);
      corners[2 * row + 1] = __builtin_convertvector(pairs >> 24, Ints);
    }
    for (int channel = 0; channel < 3; ++channel) {
      // Left in place, which scales every step by a power of two and saves a shift.
      const auto at = [&](int corner) { return to_floats(corners[corner] & 255 << 8 * channel); };
      const Floats upper = at(0) + (at(1) - at(0)) * right, lower = at(2) + (at(3) - at(2)) * right;
      sums[channel] += upper + (lower - upper) * down;
    }
  }
  const auto level = [&](int channel) {
    return truncate(sums[channel] * (1.0f / static_cast<float>(Taps << 8 * channel)) + 0.5f) << 8 * channel;
  };
  return level(0) | level(1) | level(2);
}

template <int Side>
void sample_rows(const Patch patch, const Affine to_patch, const Canvas canvas) {
  Samples taps[Side * Side];
  std::int32_t packed[kRun];
  for (std::size_t y = 0; y < canvas.height; ++y) {
    for (std::size_t x = 0; x < canvas.width; x += kRun) {
      const std::size_t count = canvas.width - x < kRun ? canvas.width - x : kRun;
      for (int tap = 0; tap < Side * Side; ++tap) {
        const double dx = (tap % Side + 0.5) / Side - 0.5, dy = (tap / Side + 0.5) / Side - 0.5;
        locate(patch, to_patch, static_cast<double>(x) + dx, static_cast<double>(y) + dy, count, taps[tap]);
      }
      for (Samples& samples : taps) gather(patch, count, samples);
      for (std::size_t i = 0; i < count; i += kLanes) store(packed + i, blend(taps, i));
      // Each four-byte store spills into the next pixel, except the last.
      std::uint8_t* target = canvas.pixels + 3 * (y * canvas.width + x);
#pragma GCC unroll 8
      for (std::size_t i = 0; i < count - 1; ++i) store(target + 3 * i, packed[i]);
      __builtin_memcpy(target + 3 * (count - 1), packed + count - 1, 3);
    }
  }
}

}  // namespace

void sample_patch(const Patch& patch, const Affine& to_patch, int taps, const Canvas& canvas) {
  (taps == 1 ? sample_rows<1> : sample_rows<2>)(patch, to_patch, canvas);
}

void mix_row(const Patch& patch, const Mix& row, const Mix* columns, std::size_t count, float* line,
             std::uint8_t* target) {
  const auto length = 3 * static_cast<std::size_t>(patch.width),
             stride = static_cast<std::size_t>(patch.stride);
  const std::uint8_t* top = patch.pixels + row.first * patch.stride;
  const Mix down = row;
  for (std::size_t i = 0; i < length; i += kLanes) {
    Floats sum = Floats{} + 0.5f;  // which rounds the pixels
    for (std::size_t k = 0; k < 4; ++k) sum += down.weights[k] * to_floats(widen(top + k * stride + i));
    store(line + i, sum);
  }
  float* mixed = line + length + kRowSlack;
  for (std::size_t x = 0; x < count; ++x) {
    const Mix& across = columns[x];
    const float* first = line + 3 * across.first;
    const auto term = [&](int k) { return across.weights[k] * load<Colour>(first + 3 * k); };
    store(mixed + 3 * x, term(0) + term(1) + term(2) + term(3));
  }
  auto* bytes = reinterpret_cast<std::uint8_t*>(line);
  for (std::size_t i = 0; i < 3 * count; i += kLanes) narrow(bytes + i, truncate(load<Floats>(mixed + i)));
  __builtin_memcpy(target, bytes, 3 * count);
}

void average_cells(std::uint32_t* sums, std::size_t count, std::size_t cell, std::uint8_t* target) {
  // Every position gets the mean of a cell that starts there, since that needs no shuffles.
  const float two_shares = 2.0f / static_cast<float>(cell * cell);
  auto* means = reinterpret_cast<std::uint8_t*>(sums);
  const std::size_t length = 3 * cell * (count - 1) + 4;
  for (std::size_t i = 0; i < length; i += kLanes) {
    auto total = load<Ints>(sums + i);
    for (std::size_t k = 1; k < cell; ++k) total += load<Ints>(sums + i + 3 * k);
    narrow(means + i, (truncate(to_floats(total) * two_shares) + 1) >> 1);
  }
#pragma GCC unroll 8
  for (std::size_t x = 0; x < count; ++x) store(target + 3 * x, load<std::uint32_t>(means + 3 * cell * x));
}

void sum_rows(const std::uint8_t* bytes, std::ptrdiff_t stride, std::ptrdiff_t height, std::size_t count,
              std::uint32_t* sums) {
  std::size_t i = 0;
  for (; i + 2 * kLanes <= count; i += 2 * kLanes) {
    Ints left{}, right{};
    for (std::ptrdiff_t y = 0; y < height; ++y) {
      left += widen(bytes + y * stride + i);
      right += widen(bytes + y * stride + i + kLanes);
    }
    store(sums + i, left);
    store(sums + i + kLanes, right);
  }
  for (; i < count; ++i) {
    sums[i] = 0;
    for (std::ptrdiff_t y = 0; y < height; ++y) sums[i] += (bytes + y * stride)[i];
  }
}

void reverse_pixels(const std::uint8_t* __restrict row, std::size_t count, std::uint8_t* __restrict target) {
  if (count == 0) return;
  // Four bytes at a time, except at the ends.
  __builtin_memcpy(target, row + 3 * (count - 1), 3);
#pragma GCC unroll 8
  for (std::size_t i = 1; i < count - 1; ++i)
    store(target + 3 * i, load<std::uint32_t>(row + 3 * (count - 1 - i)));
  __builtin_memcpy(target + 3 * (count - 1), row, 3);
}

}  // namespace facecov::FACECOV_ISA
