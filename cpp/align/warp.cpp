#include "align/warp.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <stdexcept>
#include <vector>

#include "align/patch.hpp"

namespace facecov {
namespace {

// One bilinear sample covers this many source pixels without visible aliasing.
constexpr double kSampleReach = 1.5;
// Keeps a cell's sum within 31 bits.
constexpr double kLargestCell = 2048;
// A turn that moves no pixel, in radians.
constexpr double kNegligible = 1e-9;

// The cells of `cell` source pixels that the canvas touches along one axis.
Span touched(double per_x, double per_y, double offset, const Canvas& canvas, std::ptrdiff_t size,
             std::ptrdiff_t cell) {
  const double across = per_x * static_cast<double>(canvas.width),
               down = per_y * static_cast<double>(canvas.height);
  const double corner = offset - (per_x + per_y) / 2, margin = 2 * static_cast<double>(cell);
  const auto inside = [&](double at) {
    return static_cast<std::ptrdiff_t>(std::clamp(at, 0.0, static_cast<double>(size)));
  };
  const std::ptrdiff_t low = inside(corner + std::min(across, 0.0) + std::min(down, 0.0) - margin);
  const std::ptrdiff_t high = inside(corner + std::max(across, 0.0) + std::max(down, 0.0) + margin + 1);
  const std::ptrdiff_t first = low / cell * cell, cells = (high - first + cell - 1) / cell;
  return {first, std::min(cells * cell, size - first), cells};
}

void clear(const Canvas& canvas) { std::fill_n(canvas.pixels, 3 * canvas.width * canvas.height, 0); }

// The canvas pixels along one axis that the picture reaches, from `begin` on.
struct Mixes {
  std::size_t begin = 0;
  std::vector<Mix> mixes;
};

Mixes mixes_along(double step, double offset, std::size_t count, int taps, std::int32_t patch_size) {
  Mixes axis;
  const double last = patch_size - 1, reach = std::abs(step) * (taps - 1) / (2 * taps);
  for (std::size_t i = 0; i < count; ++i) {
    const double middle = step * static_cast<double>(i) + offset;
    if (middle + reach <= 0 || middle - reach >= last) continue;
    if (axis.mixes.empty()) axis.begin = i;
    Mix mix{static_cast<std::int32_t>(std::clamp(middle - reach, 0.0, last - 2)), {}};
    for (const double tap : {middle - reach, middle + reach}) {
      const double at = std::clamp(tap, 0.0, last) - mix.first;
      for (int k = 0; k < 4; ++k)
        mix.weights[k] += static_cast<float>(std::max(0.0, 1 - std::abs(at - k)) / 2);
    }
    axis.mixes.push_back(mix);
  }
  return axis;
}

// What sample_patch draws where the map does not turn, but one axis at a time, which is much less work.
void resize_patch(const Patch& patch, const Affine& map, int taps, const Canvas& canvas) {
  const Mixes columns = mixes_along(map.xx, map.x0, canvas.width, taps, patch.width);
  const Mixes rows = mixes_along(map.yy, map.y0, canvas.height, taps, patch.height);
  std::vector<float> line(3 * (static_cast<std::size_t>(patch.width) + canvas.width) + 2 * kRowSlack);
  clear(canvas);
  for (std::size_t y = 0; y < rows.mixes.size() && !columns.mixes.empty(); ++y) {
    std::uint8_t* target = canvas.pixels + 3 * ((rows.begin + y) * canvas.width + columns.begin);
    FACECOV_KERNEL(mix_row)(patch, rows.mixes[y], columns.mixes.data(), columns.mixes.size(), line.data(),
                            target);
  }
}

// The same for a quarter turn.
void resize_transposed(const Patch& patch, const Affine& map, int taps, const Canvas& canvas) {
  std::vector<std::uint8_t> turned(3 * canvas.width * canvas.height);
  resize_patch(patch, {map.xy, 0, map.x0, 0, map.yx, map.y0}, taps,
               {turned.data(), canvas.height, canvas.width});
  std::uint8_t* target = canvas.pixels;
  for (std::size_t y = 0; y < canvas.height; ++y) {
    for (std::size_t x = 0; x < canvas.width; ++x, target += 3) {
      std::memcpy(target, turned.data() + 3 * (x * canvas.height + y), 3);
    }
  }
}

void draw(const ImageView& image, PatchCutter& cutter, const Affine& to_canvas, const Canvas& canvas) {
  const Affine map = inverse(to_canvas);
  for (const double entry : {map.xx, map.xy, map.x0, map.yx, map.yy, map.y0}) {
    if (!(std::abs(entry) < 1e15)) throw std::invalid_argument("a transform is singular or not finite");
  }
  // Whole cells take most of the shrinking; 2 × 2 samples take what is left.
  const double step = std::max(std::hypot(map.xx, map.yx), std::hypot(map.xy, map.yy));
  const double side = std::clamp(std::round(step / 2), 1.0, kLargestCell);
  const auto cell = static_cast<std::ptrdiff_t>(side);
  const Span columns = touched(map.xx, map.xy, map.x0, canvas, image.width, cell);
  const Span rows = touched(map.yx, map.yy, map.y0, canvas, image.height, cell);
  if (columns.cells == 0 || rows.cells == 0) return clear(canvas);

  const auto in_patch = [&](double at, const Span& span) {
    return (at + 0.5 - static_cast<double>(span.first_pixel)) / side + 0.5;
  };
  const Affine to_patch{map.xx / side, map.xy / side, in_patch(map.x0, columns),
                        map.yx / side, map.yy / side, in_patch(map.y0, rows)};
  const Patch patch = cutter.cut(columns, rows, cell);
  const int taps = step > kSampleReach ? 2 : 1;
  const double negligible = side < kLargestCell ? kNegligible * step : 0;  // or four weights are too few
  if (std::abs(map.xy) + std::abs(map.yx) < negligible) return resize_patch(patch, to_patch, taps, canvas);
  if (std::abs(map.xx) + std::abs(map.yy) < negligible)
    return resize_transposed(patch, to_patch, taps, canvas);
  FACECOV_KERNEL(sample_patch)(patch, to_patch, taps, canvas);
}

bool copy_if_reflected(const Affine& to_drawn, const Canvas& drawn, const Affine& to_canvas,
                       const Canvas& canvas) {
  const auto vanishes = [](double per_x, double per_y, double shift) {
    return std::abs(per_x) + std::abs(per_y) < 1e-12 && std::abs(shift) < 1e-7;
  };
  const Affine &a = to_drawn, &b = to_canvas;
  const double right = static_cast<double>(canvas.width) - 1, bottom = static_cast<double>(canvas.height) - 1;
  if (!vanishes(a.xx + b.xx, a.xy + b.xy, a.x0 + b.x0 - right)) return false;
  if (vanishes(a.yx - b.yx, a.yy - b.yy, a.y0 - b.y0)) {
    mirror(drawn, canvas.pixels);
    return true;
  }
  if (!vanishes(a.yx + b.yx, a.yy + b.yy, a.y0 + b.y0 - bottom)) return false;
  FACECOV_KERNEL(reverse_pixels)(drawn.pixels, canvas.width * canvas.height, canvas.pixels);
  return true;
}

}  // namespace

void warp(const ImageView& image, const Affine& to_canvas, const Canvas& canvas) {
  warp(image, &to_canvas, &canvas, 1);
}

void warp(const ImageView& image, const Affine* to_canvases, const Canvas* canvases, std::size_t count) {
  PatchCutter cutter(image);
  for (std::size_t i = 0; i < count; ++i) {
    const bool copied =
        i > 0 && copy_if_reflected(to_canvases[i - 1], canvases[i - 1], to_canvases[i], canvases[i]);
    if (!copied) draw(image, cutter, to_canvases[i], canvases[i]);
  }
}

void mirror(const Canvas& canvas, std::uint8_t* target) {
  for (std::size_t y = 0; y < canvas.height; ++y) {
    const std::size_t row = 3 * y * canvas.width;
    FACECOV_KERNEL(reverse_pixels)(canvas.pixels + row, canvas.width, target + row);
  }
}

}  // namespace facecov
