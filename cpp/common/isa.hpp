// Chooses, at run time, which compilation of the kernels runs.
#pragma once

#include <string>
#include <vector>

namespace facecov {

enum class Isa { baseline, avx2, avx512 };

// Names of the sets that this processor runs, slowest first.
std::vector<std::string> supported_isas();
// The fastest supported set, unless FACECOV_ISA or select_isa() names another.
Isa active_isa();
std::string active_isa_name();
void select_isa(const std::string& name);

}  // namespace facecov

// Declares a function that a *_kernel.cpp defines inside `namespace facecov::FACECOV_ISA`.
#define FACECOV_DECLARE_KERNEL(...) \
  namespace baseline {              \
  __VA_ARGS__;                      \
  }                                 \
  namespace avx2 {                  \
  __VA_ARGS__;                      \
  }                                 \
  namespace avx512 {                \
  __VA_ARGS__;                      \
  }

#if defined(__x86_64__)
#define FACECOV_KERNEL(name)                                                   \
  (::facecov::active_isa() == ::facecov::Isa::avx512 ? ::facecov::avx512::name \
   : ::facecov::active_isa() == ::facecov::Isa::avx2 ? ::facecov::avx2::name   \
                                                     : ::facecov::baseline::name)
#else
#define FACECOV_KERNEL(name) (::facecov::baseline::name)
#endif
