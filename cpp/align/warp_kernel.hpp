#pragma once

#include <cstddef>
#include <cstdint>

#include "align/warp.hpp"
#include "common/isa.hpp"

namespace facecov {

// Packed pixels with a black frame one pixel wide, which width and height include. A further row
// and kPatchSlack bytes follow, so that the sampler needs no bounds checks.
struct Patch {
  const std::uint8_t* pixels;
  std::int32_t width, height;
};
constexpr std::size_t kPatchSlack = 8;

// Fills each canvas pixel with the mean of taps × taps bilinear samples.
FACECOV_DECLARE_KERNEL(void sample_patch(const Patch& patch, const Affine& to_patch, int taps,
                                         const Canvas& canvas))

FACECOV_DECLARE_KERNEL(void add_bytes(const std::uint8_t* bytes, std::size_t count, std::uint32_t* sums))

FACECOV_DECLARE_KERNEL(void reverse_pixels(const std::uint8_t* row, std::size_t count, std::uint8_t* target))

}  // namespace facecov
