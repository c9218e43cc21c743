#include "common/isa.hpp"

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <stdexcept>

namespace facecov {
namespace {

Isa parse(const std::string& name) {
  const auto names = supported_isas();
  std::string choices;
  for (std::size_t i = 0; i < names.size(); ++i) {
    if (names[i] == name) return static_cast<Isa>(i);
    choices += (i == 0 ? "" : ", ") + names[i];
  }
  throw std::invalid_argument("instruction set '" + name + "' is not available here; choose from " + choices);
}

std::atomic<Isa>& selected() {
  static std::atomic<Isa> isa = [] {
    const char* requested = std::getenv("FACECOV_ISA");
    return parse(requested != nullptr && *requested != '\0' ? requested : supported_isas().back());
  }();
  return isa;
}

}  // namespace

std::vector<std::string> supported_isas() {
  std::vector<std::string> names{"baseline"};
#if defined(__x86_64__)
  if (!__builtin_cpu_supports("avx2") || !__builtin_cpu_supports("fma")) return names;
  names.emplace_back("avx2");
  if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512vl") &&
      __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq")) {
    names.emplace_back("avx512");
  }
#endif
  return names;
}

Isa active_isa() { return selected().load(std::memory_order_relaxed); }

std::string active_isa_name() { return supported_isas()[static_cast<std::size_t>(active_isa())]; }

void select_isa(const std::string& name) { selected() = parse(name); }

}  // namespace facecov
