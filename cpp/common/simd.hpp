// Vector types as wide as the instruction set that a *_kernel.cpp is being compiled for.
//
// Kernels must not call inline functions or templates from other headers (std::min, std::vector):
// the linker keeps one copy of each, and an AVX2 copy would crash a processor without it.
#pragma once

#include <cstddef>
#include <cstdint>

#if defined(__FMA__)
#include <immintrin.h>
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

}  // namespace facecov::FACECOV_ISA
