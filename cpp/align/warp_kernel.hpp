#pragma once

#include <cstddef>
#include <cstdint>

#include "align/warp.hpp"
#include "common/isa.hpp"

namespace facecov {

// Rows of packed pixels with a frame one pixel wide, which width and height include. The frame is black
// wherever a sample can reach it. A further row and kPatchSlack bytes follow, so that the sampler needs no
// bounds checks.
struct Patch {
  const std::uint8_t* pixels;
  std::int32_t width, height, stride;
};
constexpr std::size_t kPatchSlack = 32, kRowSlack = 32;

// Fills each canvas pixel with the mean of taps × taps bilinear samples. `taps` is 1 or 2.
FACECOV_DECLARE_KERNEL(void sample_patch(const Patch& patch, const Affine& to_patch, int taps,
                                         const Canvas& canvas))

// The same mean along one axis, as the weights of four neighbouring rows or columns of a patch.
struct Mix {
  std::int32_t first;
  float weights[4];
};

// Fills `count` pixels of a canvas that is not turned against the patch. `line` is room
// for a row of the patch and one of the canvas, each with kRowSlack more.
FACECOV_DECLARE_KERNEL(void mix_row(const Patch& patch, const Mix& row, const Mix* columns, std::size_t count,
                                    float* line, std::uint8_t* target))

// The sums down `count` columns of bytes, in `height` rows that are `stride` apart.
FACECOV_DECLARE_KERNEL(void sum_rows(const std::uint8_t* bytes, std::ptrdiff_t stride, std::ptrdiff_t height,
                                     std::size_t count, std::uint32_t* sums))

// Writes the mean pixel of each of `count` cells, from sums over their rows, and spoils one byte more.
// `sums`, which it spoils too, must be followed by kRowSlack entries.
FACECOV_DECLARE_KERNEL(void average_cells(std::uint32_t* sums, std::size_t count, std::size_t cell,
                                          std::uint8_t* target))

FACECOV_DECLARE_KERNEL(void reverse_pixels(const std::uint8_t* row, std::size_t count, std::uint8_t* target))

}  // namespace facecov
