#include "align/patch.hpp"

#include <algorithm>
#include <cstring>
#include <limits>
#include <stdexcept>
#include <vector>

namespace facecov {
namespace {

constexpr std::ptrdiff_t kMostBytes = std::numeric_limits<std::int32_t>::max() / 2;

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
std::unique_ptr<std::uint8_t[]> copy_patch(const ImageView& image, const Span& columns, const Span& rows,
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

bool contains(const Span& outer, const Span& inner) {
  return outer.first_pixel <= inner.first_pixel &&
         inner.first_pixel + inner.pixels <= outer.first_pixel + outer.pixels;
}

}  // namespace

Patch PatchCutter::cut(const Span& columns, const Span& rows, std::ptrdiff_t cell) {
  const auto patch_at = [&](const std::uint8_t* pixels, std::ptrdiff_t stride, std::ptrdiff_t x,
                            std::ptrdiff_t y) {
    return Patch{pixels + y * stride + 3 * x, static_cast<std::int32_t>(columns.cells + 2),
                 static_cast<std::int32_t>(rows.cells + 2), static_cast<std::int32_t>(stride)};
  };
  if (cell == 1 && holds_patch(image_, columns, rows)) {
    return patch_at(image_.origin, image_.row_stride, columns.first_pixel - 1, rows.first_pixel - 1);
  }
  if (cell != cell_ || !contains(columns_, columns) || !contains(rows_, rows)) {
    pixels_.reset();
    pixels_ = copy_patch(image_, columns, rows, cell);
    columns_ = columns, rows_ = rows, cell_ = cell;
  }
  return patch_at(pixels_.get(), 3 * (columns_.cells + 2),
                  (columns.first_pixel - columns_.first_pixel) / cell,
                  (rows.first_pixel - rows_.first_pixel) / cell);
}

}  // namespace facecov
