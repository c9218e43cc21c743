#include "align/warp_kernel.hpp"

#include "common/simd.hpp"

namespace facecov::FACECOV_ISA {
namespace {

// Rows are done in runs, one step at a time, so that each step's loop stays in registers.
constexpr std::size_t kRun = 128;

struct Run {
  std::int32_t offsets[kRun];
  float right[kRun], down[kRun];
  std::uint32_t corners[4][kRun];
  float sums[3][kRun];
};

Floats clamp(Floats value, float high) {
  const Floats low_side = value > 0 ? value : Floats{};  // NaN becomes 0 too
  return low_side < high ? low_side : Floats{} + high;
}

void locate(const Patch& patch, const Affine& map, double x, double y, std::size_t count, Run& run) {
  const auto start_x = static_cast<float>(map.xx * x + map.xy * y + map.x0);
  const auto start_y = static_cast<float>(map.yx * x + map.yy * y + map.y0);
  const auto step_x = static_cast<float>(map.xx), step_y = static_cast<float>(map.yx);
  const auto last_x = static_cast<float>(patch.width - 1), last_y = static_cast<float>(patch.height - 1);
  const std::int32_t width = patch.width;
  Floats steps{};
  for (std::size_t lane = 0; lane < kLanes; ++lane) steps[lane] = static_cast<float>(lane);
  for (std::size_t i = 0; i < count; i += kLanes, steps += static_cast<float>(kLanes)) {
    const Floats at_x = clamp(start_x + steps * step_x, last_x),
                 at_y = clamp(start_y + steps * step_y, last_y);
    const Ints column = truncate(at_x), row = truncate(at_y);
    store(run.offsets + i, (row * width + column) * 3);
    store(run.right + i, at_x - to_floats(column));
    store(run.down + i, at_y - to_floats(row));
  }
}

void gather(const Patch& patch, std::size_t count, Run& run) {
  const std::uint8_t* upper = patch.pixels;
  const std::uint8_t* lower = upper + 3 * patch.width;
  for (std::size_t i = 0; i < count; ++i) {
    const std::int32_t offset = run.offsets[i];
    run.corners[0][i] = load<std::uint32_t>(upper + offset);
    run.corners[1][i] = load<std::uint32_t>(upper + offset + 3);
    run.corners[2][i] = load<std::uint32_t>(lower + offset);
    run.corners[3][i] = load<std::uint32_t>(lower + offset + 3);
  }
}

void blend(std::size_t count, bool first, Run& run) {
  for (std::size_t i = 0; i < count; i += kLanes) {
    const auto right = load<Floats>(run.right + i), down = load<Floats>(run.down + i);
    for (int channel = 0; channel < 3; ++channel) {
      const auto at = [&](int corner) {
        return to_floats(load<Ints>(run.corners[corner] + i) >> 8 * channel & 255);
      };
      const Floats upper = at(0) + (at(1) - at(0)) * right, lower = at(2) + (at(3) - at(2)) * right;
      const Floats value = upper + (lower - upper) * down;
      store(run.sums[channel] + i, first ? value : value + load<Floats>(run.sums[channel] + i));
    }
  }
}

void pack(std::size_t count, float share, Run& run, std::uint8_t* target) {
  std::uint32_t* packed = run.corners[0];
  for (std::size_t i = 0; i < count; i += kLanes) {
    const auto level = [&](int channel) {
      return truncate(load<Floats>(run.sums[channel] + i) * share + 0.5f);
    };
    store(packed + i, level(0) | level(1) << 8 | level(2) << 16);
  }
  // Each four-byte store spills into the next pixel, except the last.
  for (std::size_t i = 0; i + 1 < count; ++i) store(target + 3 * i, packed[i]);
  __builtin_memcpy(target + 3 * (count - 1), packed + count - 1, 3);
}

}  // namespace

void sample_patch(const Patch& patch, const Affine& to_patch, int taps, const Canvas& canvas) {
  Run run;
  for (std::size_t y = 0; y < canvas.height; ++y) {
    for (std::size_t x = 0; x < canvas.width; x += kRun) {
      const std::size_t count = canvas.width - x < kRun ? canvas.width - x : kRun;
      const std::size_t padded = (count + kLanes - 1) / kLanes * kLanes;
      for (int tap = 0; tap < taps * taps; ++tap) {
        const double dx = (tap % taps + 0.5) / taps - 0.5, dy = (tap / taps + 0.5) / taps - 0.5;
        locate(patch, to_patch, static_cast<double>(x) + dx, static_cast<double>(y) + dy, padded, run);
        gather(patch, padded, run);
        blend(padded, tap == 0, run);
      }
      pack(count, 1.0f / static_cast<float>(taps * taps), run, canvas.pixels + 3 * (y * canvas.width + x));
    }
  }
}

void add_bytes(const std::uint8_t* __restrict bytes, std::size_t count, std::uint32_t* __restrict sums) {
  for (std::size_t i = 0; i < count; ++i) sums[i] += bytes[i];
}

void reverse_pixels(const std::uint8_t* __restrict row, std::size_t count, std::uint8_t* __restrict target) {
  for (std::size_t i = 0; i < count; ++i) __builtin_memcpy(target + 3 * i, row + 3 * (count - 1 - i), 3);
}

}  // namespace facecov::FACECOV_ISA
