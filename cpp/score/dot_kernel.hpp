// Dot products. Both kernels add in the same order, so a pair's score has the same bits in each.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/isa.hpp"
#include "score/cosine.hpp"

namespace facecov {

// dot_tile takes rows padded with zeros to this many floats, in multiples of this many rows.
constexpr std::size_t kTilePadding = 16;

FACECOV_DECLARE_KERNEL(void dot_pairs(const Matrix& vectors, const std::int32_t* a, const std::int32_t* b,
                                      std::size_t count, float* out))

// out[i * right.rows + j] = left[i] · right[j]. Meanwhile `next` is fetched into the cache.
FACECOV_DECLARE_KERNEL(void dot_tile(const Matrix& left, const Matrix& right, const Matrix& next, float* out))

// out[j] = dots[j] * (scale * scales[j]), held within [-1, 1]. NaN stays NaN.
FACECOV_DECLARE_KERNEL(void scale_dots(const float* dots, float scale, const float* scales, std::size_t count,
                                       float* out))

FACECOV_DECLARE_KERNEL(double squared_norm(const float* vector, std::size_t size))

}  // namespace facecov
