// Vector types as wide as the instruction set that a *_kernel.cpp is being compiled for.
//
// Kernels must not call inline functions or templates from other headers (std::min, std::vector):
// the linker keeps one copy of each, and an AVX2 copy would crash a processor without it.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__SSE2__)
#include <immintrin.h>
#elif defined(__aarch64__)
#include <arm_neon.h>
#endif

namespace facecov::FACECOV_ISA {

using Floats = float __attribute__((vector_size(FACECOV_VECTOR_BYTES)));
using Ints = std::int32_t __attribute__((vector_size(FACECOV_VECTOR_BYTES)));
constexpr std::size_t kLanes = FACECOV_VECTOR_BYTES / sizeof(float);

template <class Vector>
inline Vector load(const void* source) {
  Vector value;
  __builtin_memcpy(&value, source, sizeof value);
  return value;
}

template <class Vector>
inline void store(void* target, Vector value) {
  __builtin_memcpy(target, &value, sizeof value);
}

// Spelled out, since a compiler that is left to choose fuses some loops and not others.
inline Floats multiply_add(Floats a, Floats b, Floats sum) {
#if FACECOV_VECTOR_BYTES == 64
  return _mm512_fmadd_ps(a, b, sum);
#elif FACECOV_VECTOR_BYTES == 32
  return _mm256_fmadd_ps(a, b, sum);
#else
  return a * b + sum;
#endif
}

inline Floats to_floats(Ints value) { return __builtin_convertvector(value, Floats); }
inline Ints truncate(Floats value) { return __builtin_convertvector(value, Ints); }

// kLanes bytes to whole numbers, and back. GCC would convert such vectors one lane at a time.
inline Ints widen(const std::uint8_t* bytes) {
#if FACECOV_VECTOR_BYTES == 64
  return (Ints)_mm512_maskz_cvtepu8_epi32(0xffff, load<__m128i>(bytes));
#elif FACECOV_VECTOR_BYTES == 32
  return (Ints)_mm256_cvtepu8_epi32(_mm_cvtsi64_si128(load<long long>(bytes)));
#elif defined(__aarch64__)
  return (Ints)vmovl_u16(vget_low_u16(vmovl_u8(vcreate_u8(load<std::uint32_t>(bytes)))));
#elif defined(__SSE2__)
  const __m128i four = _mm_cvtsi32_si128(load<int>(bytes)), zero{};
  return (Ints)_mm_unpacklo_epi16(_mm_unpacklo_epi8(four, zero), zero);
#else
  return Ints{bytes[0], bytes[1], bytes[2], bytes[3]};
#endif
}

// `levels` are from 0 to 255.
inline void narrow(std::uint8_t* bytes, Ints levels) {
#if FACECOV_VECTOR_BYTES == 64
  store(bytes, _mm512_maskz_cvtepi32_epi8(0xffff, (__m512i)levels));
#elif FACECOV_VECTOR_BYTES == 32
  const auto all = (__m256i)levels;
  const __m128i shorts = _mm_packus_epi32(_mm256_castsi256_si128(all), _mm256_extracti128_si256(all, 1));
  store(bytes, _mm_cvtsi128_si64(_mm_packus_epi16(shorts, shorts)));
#else
  using Longs = std::uint64_t __attribute__((vector_size(16)));
  const auto pairs = (Longs)levels | (Longs)levels >> 24;
  store(bytes, static_cast<std::uint32_t>((pairs[0] & 0xffff) | pairs[1] << 16));
#endif
}

}  // namespace facecov::FACECOV_ISA
