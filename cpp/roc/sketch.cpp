#include "roc/sketch.hpp"

#include <algorithm>

namespace facecov {

void count_subjects(const std::uint8_t* genuine, std::size_t count, Partition partition, Sketcher sketcher,
                    std::int64_t* sketches, bool* seen) {
  const std::size_t subjects = sketcher.shape.subjects, cells = sketcher.cells();
  SketchEntries entries;
  const auto add = [=, &entries](const SubjectRun pairs, const auto slice_of, const auto times_of) {
    sketcher.find_entries(pairs, entries);
    const auto mark = [=](std::size_t k, std::size_t slice) {
      bool* own = seen + slice * subjects;
      own[pairs.a[k]] = own[pairs.b[k]] = true;
    };
    if (!sketches) {
      for (std::size_t k = 0; k < pairs.size; ++k) mark(k, slice_of(k));
      return;
    }
#pragma GCC unroll 2
    for (std::size_t k = 0; k < pairs.size; ++k) {
      const std::size_t slice = slice_of(k);
      const std::int64_t times = times_of(k);
      mark(k, slice);
      for (std::size_t part = 0; part < SketchEntries::kParts; ++part) {
        sketches[slice * cells + entries.cells[part][k]] += entries.signs[part][k] * times;
      }
    }
  };
  RunList firsts, lasts;
  GatheredPairs streaks;
  for (std::size_t start = 0; start < count; start += kRun) {
    const SubjectRun run{sketcher.a + start, sketcher.b + start, genuine + start,
                         std::min(kRun, count - start)};
    const Partition own{partition.labels ? partition.labels + start : nullptr, partition.slices};
    // A person's photos are usually neighbours, so all pairs come in streaks that can be added at once.
    FACECOV_KERNEL(list_streaks)(run, own.labels, static_cast<Label>(own.slices), firsts, lasts);
    if (3 * lasts.size > 2 * run.size) {
      add(run, [=](std::size_t k) { return own.of(k); }, [](std::size_t) { return 1; });
    } else if (lasts.size > 0) {
      add(
          streaks.gather(run, lasts.indices, lasts.size),
          [&](std::size_t k) { return own.of(lasts.indices[k]); },
          [&](std::size_t k) { return lasts.indices[k] + 1 - firsts.indices[k]; });
    }
  }
}

}  // namespace facecov
