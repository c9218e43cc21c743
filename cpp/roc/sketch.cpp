#include "roc/sketch.hpp"

namespace facecov {

void count_subjects(const std::uint8_t* genuine, std::size_t count, Partition partition, Sketcher sketcher,
                    std::int64_t* sketches, bool* seen) {
  for (std::size_t i = 0; i < count; ++i) {
    const std::size_t slice = partition.of(i);
    seen[slice * sketcher.subjects + checked(sketcher.a[i], sketcher.subjects)] = true;
    seen[slice * sketcher.subjects + checked(sketcher.b[i], sketcher.subjects)] = true;
    if (sketches) sketcher.add(i, genuine[i] != 0, sketches + slice * sketcher.cells());
  }
}

}  // namespace facecov
