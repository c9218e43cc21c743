#include "roc/labels.hpp"

#include <algorithm>
#include <cmath>

#include "roc/scan_kernel.hpp"

namespace facecov {

void label_categories(const Label* codes, std::size_t faces, const LabelTable& table, const Pairs& pairs,
                      Label* out) {
  const LabelTable own = table;
  const auto [a, b, count] = pairs;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i)
    out[i] = own.at(codes[checked(a[i], faces)], codes[checked(b[i], faces)]);
}

void label_numbers(const double* values, std::size_t faces, PairValue kind, const double* edges,
                   std::size_t edge_count, const Label* table, const Pairs& pairs, Label* out) {
  double joint[kRun];
  std::int64_t ranks[kRun];
  for (std::size_t start = 0; start < pairs.count; start += kRun) {
    const std::size_t count = std::min(kRun, pairs.count - start);
    for (std::size_t i = 0; i < count; ++i) {
      const double x = values[checked(pairs.a[start + i], faces)],
                   y = values[checked(pairs.b[start + i], faces)];
      joint[i] = kind == PairValue::mean         ? (x + y) / 2
                 : kind == PairValue::difference ? std::abs(x - y)
                                                 : std::min(x, y) + 0 * y;  // NaN in either stays NaN
    }
    FACECOV_KERNEL(rank_among)(joint, count, edges, edge_count, ranks);
    for (std::size_t i = 0; i < count; ++i) out[start + i] = table[ranks[i]];
  }
}

void cross_labels(const Label* first, const Label* second, std::size_t count, const LabelTable& table,
                  Label* out) {
#pragma GCC unroll 4
  for (std::size_t i = 0; i < count; ++i) out[i] = table.at(first[i], second[i]);
}

}  // namespace facecov
