// The part of an image that a warp reads, averaged down in square cells.
#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "align/warp_kernel.hpp"

namespace facecov {

// Cells along one axis. The last may reach past the image.
struct Span {
  std::ptrdiff_t first_pixel, pixels, cells;
};

class PatchCutter {
 public:
  explicit PatchCutter(const ImageView& image) : image_(image) {}

  // Valid until the next call. Neither span is empty, and each starts at a multiple of `cell` pixels.
  Patch cut(const Span& columns, const Span& rows, std::ptrdiff_t cell);

 private:
  ImageView image_;
  // The last copy, which serves any patch within it.
  std::unique_ptr<std::uint8_t[]> pixels_;
  Span columns_{}, rows_{};
  std::ptrdiff_t cell_ = 0;
};

}  // namespace facecov
