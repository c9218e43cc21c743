// What the kernels' tests share. They need no Python, so that they can run under an emulator.
#pragma once

#include <cstddef>
#include <vector>

#define CHECK(condition) ::facecov::check(condition, #condition, __FILE__, __LINE__)

namespace facecov {

void check(bool passed, const char* condition, const char* file, int line);

double uniform(double low, double high);

// Whole numbers are rounded down, so `high` is never reached.
template <class T>
std::vector<T> random_values(std::size_t count, double low, double high) {
  std::vector<T> values(count);
  for (T& value : values) value = static_cast<T>(uniform(low, high));
  return values;
}

void test_align();
void test_cascade();
void test_score();
void test_roc();

}  // namespace facecov
