#include <cstdio>
#include <random>

#include "check.hpp"
#include "common/isa.hpp"

namespace facecov {
namespace {

constexpr long kMostReported = 20;
long checks = 0, failures = 0;
std::mt19937 generator(0);

}  // namespace

void check(bool passed, const char* condition, const char* file, int line) {
  ++checks;
  if (!passed && ++failures <= kMostReported) {
    std::fprintf(stderr, "%s:%d: %s fails with %s\n", file, line, condition, active_isa_name().c_str());
  }
}

double uniform(double low, double high) { return std::uniform_real_distribution<>(low, high)(generator); }

}  // namespace facecov

int main() {
  using namespace facecov;
  for (const auto& isa : supported_isas()) {
    select_isa(isa);
    checks = 0;
    const long before = failures;
    test_align();
    test_cascade();
    test_score();
    test_roc();
    std::printf("%s: %ld of %ld checks failed\n", isa.c_str(), failures - before, checks);
  }
  return failures > 0;
}
