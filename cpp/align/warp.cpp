#include "align/warp.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <memory>
#include <stdexcept>
#include <vector>

#include "align/warp_kernel.hpp"

namespace facecov {
namespace {

// One bilinear sample covers this many source pixels without visible aliasing.
constexpr double kSampleReach = 1.5;
// Keeps a cell's sum within 31 bits.
constexpr double kLargestCell = 2048;
constexpr std::ptrdiff_t kMostBytes = std::numeric_limits<std::int32_t>::max() / 2;
// A turn that moves no pixel, in radians.
constexpr double kNegligible = 1e-9;

// The cells of `cell` source pixels that the canvas touches along one axis.
struct Span {
  std::ptrdiff_t first_pixel, pixels, cells;
};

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

bool is_packed(const ImageView& image) { return image.pixel_stride == 3 && image.channel_stride == 1; }

// Whether the image's own memory can serve as the Patch, frame and slack included.
bool holds_patch(const ImageView& image, const Span& columns, const Span& rows) {
  const auto inside = [](const Span& span, std::ptrdiff_t size) {
    return span.first_pixel >= 1 && span.first_pixel + span.pixels + 3 <= size;
  };
  return is_packed(image) && inside(columns, image.width) && inside(rows, image.height) &&
         image.row_stride == 3 * image.width && image.row_stride <= kMostBytes / (rows.cells + 3);
}

// Some rows of the image, with packed pixels; `spare` holds them where the image does not.
ImageView packed_rows(const ImageView& image, std::ptrdiff_t top, std::ptrdiff_t height, const Span& columns,
                      std::vector<std::uint8_t>& spare) {
  const std::uint8_t* origin =
      image.origin + top * image.row_stride + columns.first_pixel * image.pixel_stride;
  if (is_packed(image)) {
    return {origin, columns.pixels, height, image.row_stride, 3, 1};
  }
  spare.resize(static_cast<std::size_t>(3 * columns.pixels * height));
  const std::ptrdiff_t width = columns.pixels, pixel_stride = image.pixel_stride,
                       channel_stride = image.channel_stride;
  std::uint8_t* target = spare.data();
  for (std::ptrdiff_t y = 0; y < height; ++y) {
    const std::uint8_t* row = origin + y * image.row_stride;
    for (std::ptrdiff_t x = 0; x < width; ++x) {
      for (int channel = 0; channel < 3; ++channel)
        *target++ = row[x * pixel_stride + channel * channel_stride];
    }
  }
  return {spare.data(), width, height, 3 * width, 3, 1};
}

// The pixels of a Patch, each the mean of a cell.
std::unique_ptr<std::uint8_t[]> cut_patch(const ImageView& image, const Span& columns, const Span& rows,
                                          std::ptrdiff_t cell) {
  const std::ptrdiff_t stride = 3 * (columns.cells + 2);
  if (rows.cells + 3 > kMostBytes / stride || cell > kMostBytes / (3 * columns.pixels)) {
    throw std::invalid_argument("the warp covers too many pixels");
  }
  const auto frame_bytes = static_cast<std::size_t>(stride);
  std::unique_ptr<std::uint8_t[]> patch(
      new std::uint8_t[frame_bytes * static_cast<std::size_t>(rows.cells + 3) + kPatchSlack]);
  std::memset(patch.get(), 0, frame_bytes);
  std::memset(patch.get() + (rows.cells + 1) * stride, 0, 2 * frame_bytes + kPatchSlack);
  const auto row_bytes = static_cast<std::size_t>(3 * columns.pixels);
  std::vector<std::uint8_t> spare;
  std::vector<std::uint32_t> sums(static_cast<std::size_t>(3 * columns.cells * cell) + kRowSlack);
  for (std::ptrdiff_t y = 0; y < rows.cells; ++y) {
    std::uint8_t* target = patch.get() + (y + 1) * stride + 3;
    const std::ptrdiff_t height = std::min(cell, rows.pixels - y * cell);
    const ImageView source = packed_rows(image, rows.first_pixel + y * cell, height, columns, spare);
    if (cell == 1) {
      std::memcpy(target, source.origin, row_bytes);
    } else {
      FACECOV_KERNEL(sum_rows)(source.origin, source.row_stride, height, row_bytes, sums.data());
      std::fill(sums.begin() + 3 * columns.pixels, sums.end(), 0u);
      FACECOV_KERNEL(average_cells)(sums.data(), static_cast<std::size_t>(columns.cells),
                                    static_cast<std::size_t>(cell), target);
    }
    std::memset(target - 3, 0, 3);
    std::memset(target + 3 * columns.cells, 0, 3);
  }
  return patch;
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

}  // namespace

void warp(const ImageView& image, const Affine& to_canvas, const Canvas& canvas) {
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
  Patch patch{nullptr, static_cast<std::int32_t>(columns.cells + 2),
              static_cast<std::int32_t>(rows.cells + 2), 0};
  std::unique_ptr<std::uint8_t[]> copy;
  if (cell == 1 && holds_patch(image, columns, rows)) {
    patch.pixels = image.origin + (rows.first_pixel - 1) * image.row_stride + 3 * (columns.first_pixel - 1);
    patch.stride = static_cast<std::int32_t>(image.row_stride);
  } else {
    copy = cut_patch(image, columns, rows, cell);
    patch.pixels = copy.get();
    patch.stride = 3 * patch.width;
  }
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

void mirror(const Canvas& canvas, std::uint8_t* target) {
  for (std::size_t y = 0; y < canvas.height; ++y) {
    const std::size_t row = 3 * y * canvas.width;
    FACECOV_KERNEL(reverse_pixels)(canvas.pixels + row, canvas.width, target + row);
  }
}

}  // namespace facecov
