#pragma once

#include <cstddef>
#include <cstdint>

#include "align/similarity.hpp"

namespace facecov {

// Three bytes a pixel, in any layout. Strides are in bytes and may be negative.
struct ImageView {
  const std::uint8_t* origin;
  std::ptrdiff_t width, height;
  std::ptrdiff_t row_stride, pixel_stride, channel_stride;
};

// Packed pixels, as a network takes them.
struct Canvas {
  std::uint8_t* pixels;
  std::size_t width, height;
};

// Draws `image`, moved by `to_canvas`, over black. Bilinear, and averaged over each canvas pixel's
// footprint where the image shrinks enough to alias. Throws where the map is singular or not finite.
// Black is what face networks are trained to ignore: any other fill makes strangers more alike.
void warp(const ImageView& image, const Affine& to_canvas, const Canvas& canvas);

// The same for several canvases of one size. A view saves work where it lies within the one before it, or is
// that view's mirror image or half turn.
void warp(const ImageView& image, const Affine* to_canvases, const Canvas* canvases, std::size_t count);

// Writes `canvas`, flipped left to right, to `target`.
void mirror(const Canvas& canvas, std::uint8_t* target);

}  // namespace facecov
