// Dot products. Both kernels add in the same order, so a pair's score has the same bits in each.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/isa.hpp"
#include "score/cosine.hpp"

namespace facecov {

// dot_tile multiplies a strip of rows by a panel of them.
constexpr std::size_t kStripRows = 6, kPanelRows = 128;
constexpr std::size_t kPanelPadding = 32;  // rows

FACECOV_DECLARE_KERNEL(void dot_pairs(const Matrix& vectors, const std::int32_t* a, const std::int32_t* b,
                                      std::size_t count, float* out))

// Copies at most kPanelRows rows in the order in which dot_tile reads them. `panel` starts on a cache
// line, and has room for the next multiple of kPanelPadding rows.
FACECOV_DECLARE_KERNEL(void pack_panel(const Matrix& rows, float* panel))

// out[i * kPanelRows + j] = strip[i] · the panel's row j. Meanwhile `next` is fetched into the cache.
FACECOV_DECLARE_KERNEL(void dot_tile(const Matrix& strip, const Matrix& panel, const Matrix& next,
                                     float* out))

// out[j] = dots[j] * (scale * scales[j]), held within [-1, 1]. NaN stays NaN.
FACECOV_DECLARE_KERNEL(void scale_dots(const float* dots, float scale, const float* scales, std::size_t count,
                                       float* out))

FACECOV_DECLARE_KERNEL(double squared_norm(const float* vector, std::size_t size))

}  // namespace facecov
