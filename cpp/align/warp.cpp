#include "align/warp.hpp"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <vector>

#include "align/warp_kernel.hpp"

namespace facecov {
namespace {

// One bilinear sample covers this many source pixels without visible aliasing.
constexpr double kSampleReach = 1.5;
// Keeps a cell's sum within 32 bits.
constexpr double kLargestCell = 4096;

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

// One row's pixels, packed; `spare` holds them where the image does not.
const std::uint8_t* packed_row(const ImageView& image, std::ptrdiff_t y, const Span& columns,
                               std::uint8_t* spare) {
  const std::uint8_t* row = image.origin + y * image.row_stride + columns.first_pixel * image.pixel_stride;
  if (image.pixel_stride == 3 && image.channel_stride == 1) return row;
  for (std::ptrdiff_t x = 0; x < columns.pixels; ++x) {
    for (int channel = 0; channel < 3; ++channel) {
      spare[3 * x + channel] = row[x * image.pixel_stride + channel * image.channel_stride];
    }
  }
  return spare;
}

void average_cells(const std::uint32_t* sums, const Span& columns, std::ptrdiff_t cell,
                   std::uint8_t* target) {
  const float share = 1.0f / static_cast<float>(cell * cell);
  for (std::ptrdiff_t x = 0; x < columns.cells; ++x) {
    std::uint32_t total[3] = {};
    for (std::ptrdiff_t i = 0; i < cell; ++i, sums += 3) {
      for (int channel = 0; channel < 3; ++channel) total[channel] += sums[channel];
    }
    for (int channel = 0; channel < 3; ++channel) {
      *target++ = static_cast<std::uint8_t>(static_cast<float>(total[channel]) * share + 0.5f);
    }
  }
}

// The pixels of a Patch, each the mean of a cell.
std::vector<std::uint8_t> cut_patch(const ImageView& image, const Span& columns, const Span& rows,
                                    std::ptrdiff_t cell) {
  const std::ptrdiff_t stride = 3 * (columns.cells + 2);
  if (rows.cells + 3 > std::numeric_limits<std::int32_t>::max() / 2 / stride) {
    throw std::invalid_argument("the warp covers too many pixels");
  }
  std::vector<std::uint8_t> patch(static_cast<std::size_t>(stride * (rows.cells + 3)) + kPatchSlack);
  if (columns.pixels == 0) return patch;
  const auto row_bytes = static_cast<std::size_t>(3 * columns.pixels);
  std::vector<std::uint8_t> spare(row_bytes);
  std::vector<std::uint32_t> sums(static_cast<std::size_t>(3 * columns.cells * cell));
  const auto source = [&](std::ptrdiff_t y) {
    return packed_row(image, rows.first_pixel + y, columns, spare.data());
  };
  for (std::ptrdiff_t y = 0; y < rows.cells; ++y) {
    std::uint8_t* target = patch.data() + (y + 1) * stride + 3;
    if (cell == 1) {
      std::memcpy(target, source(y), row_bytes);
      continue;
    }
    std::fill(sums.begin(), sums.end(), 0u);
    for (std::ptrdiff_t line = y * cell; line < std::min((y + 1) * cell, rows.pixels); ++line) {
      FACECOV_KERNEL(add_bytes)(source(line), row_bytes, sums.data());
    }
    average_cells(sums.data(), columns, cell, target);
  }
  return patch;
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
  const auto pixels = cut_patch(image, columns, rows, cell);

  const auto in_patch = [&](double at, const Span& span) {
    return (at + 0.5 - static_cast<double>(span.first_pixel)) / side + 0.5;
  };
  const Affine to_patch{map.xx / side, map.xy / side, in_patch(map.x0, columns),
                        map.yx / side, map.yy / side, in_patch(map.y0, rows)};
  const Patch patch{pixels.data(), static_cast<std::int32_t>(columns.cells + 2),
                    static_cast<std::int32_t>(rows.cells + 2)};
  FACECOV_KERNEL(sample_patch)(patch, to_patch, step > kSampleReach ? 2 : 1, canvas);
}

void mirror(const Canvas& canvas, std::uint8_t* target) {
  for (std::size_t y = 0; y < canvas.height; ++y) {
    const std::size_t row = 3 * y * canvas.width;
    FACECOV_KERNEL(reverse_pixels)(canvas.pixels + row, canvas.width, target + row);
  }
}

}  // namespace facecov
