#include "roc/sketch.hpp"

#include <algorithm>

namespace facecov {
namespace {

constexpr std::size_t kRun = 1024;

template <class T>
void mark_changes(const T* __restrict values, std::size_t count, std::uint8_t* __restrict marks) {
  for (std::size_t i = 0; i + 1 < count; ++i) marks[i] |= values[i] != values[i + 1];
}

}  // namespace

void count_subjects(const std::uint8_t* genuine, std::size_t count, Partition partition, Sketcher sketcher,
                    std::int64_t* sketches, bool* seen) {
  const auto add = [=](std::size_t pair, std::size_t slice, std::int64_t times) {
    const std::size_t i = checked(sketcher.a[pair], sketcher.subjects);
    const std::size_t j = checked(sketcher.b[pair], sketcher.subjects);
    seen[slice * sketcher.subjects + i] = seen[slice * sketcher.subjects + j] = true;
    if (!sketches) return;
    std::int64_t* sketch = sketches + slice * sketcher.cells();
    sketcher.cells_of(pair, genuine[pair] != 0,
                      [=](std::size_t cell, std::int32_t sign) { sketch[cell] += sign * times; });
  };
  if (partition.labels) {
    for (std::size_t pair = 0; pair < count; ++pair) add(pair, partition.of(pair), 1);
    return;
  }
  // A person's photos are usually neighbours, so all pairs come in streaks that can be added at once.
  for (std::size_t start = 0; start < count; start += kRun) {
    const std::size_t size = std::min(kRun, count - start);
    std::uint8_t ends_streak[kRun] = {};
    ends_streak[size - 1] = true;
    mark_changes(genuine + start, size, ends_streak);
    mark_changes(sketcher.a + start, size, ends_streak);
    mark_changes(sketcher.b + start, size, ends_streak);
    std::uint32_t ends[kRun];
    const std::size_t streaks = list_marked(ends_streak, size, ends);
    for (std::uint32_t k = 0, first = 0; k < streaks; first = ends[k++] + 1) {
      add(start + ends[k], 0, ends[k] + 1 - first);
    }
  }
}

}  // namespace facecov
