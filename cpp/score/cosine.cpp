#include "score/cosine.hpp"

#include <algorithm>
#include <cmath>
#include <memory>

#include "common/parallel.hpp"
#include "score/dot_kernel.hpp"

namespace facecov {
namespace {

constexpr std::size_t kPairsPerTask = 4096;
constexpr std::size_t kRowsPerTask = 1024;

template <class Work>
void for_spans(std::size_t count, std::size_t step, std::size_t threads, const Work& work) {
  parallel_for((count + step - 1) / step, threads, [&](std::size_t task, std::size_t) {
    work(Span{task * step, std::min(count, (task + 1) * step)});
  });
}

Matrix part(const Matrix& matrix, std::size_t start, std::size_t most, std::size_t stop) {
  return {matrix.data + start * matrix.columns, std::min(most, stop - start), matrix.columns};
}

// Calls take(row, first column, dots, count) until each row has met each column. A panel of the right
// side stays in the second-level cache while strips of the left pass over it.
template <class Take>
void multiply(const Matrix& left, Span rows, const Matrix& right, Span columns, const Take& take) {
  struct alignas(64) Padding {
    float numbers[kPanelPadding];
  };
  const std::size_t paddings = (std::min(kPanelRows, columns.size()) + kPanelPadding - 1) / kPanelPadding;
  const std::unique_ptr<Padding[]> room(new Padding[paddings * right.columns]);
  auto* packed = reinterpret_cast<float*>(room.get());
  const auto dot_tile = FACECOV_KERNEL(dot_tile);
  float dots[kStripRows * kPanelRows];
  for (std::size_t column = columns.start; column < columns.stop; column += kPanelRows) {
    const Matrix across = part(right, column, kPanelRows, columns.stop);
    FACECOV_KERNEL(pack_panel)(across, packed);
    for (std::size_t row = rows.start; row < rows.stop; row += kStripRows) {
      const Matrix strip = part(left, row, kStripRows, rows.stop);
      const Matrix next = part(left, row + strip.rows, kStripRows, rows.stop);
      dot_tile(strip, {packed, across.rows, across.columns}, next, dots);
      for (std::size_t i = 0; i < strip.rows; ++i) take(row + i, column, dots + i * kPanelRows, across.rows);
    }
  }
}

}  // namespace

void norms(const Matrix& vectors, double* out, std::size_t threads) {
  const auto squared_norm = FACECOV_KERNEL(squared_norm);
  for_spans(vectors.rows, kRowsPerTask, threads, [&](Span rows) {
    for (std::size_t i = rows.start; i < rows.stop; ++i) {
      out[i] = std::sqrt(squared_norm(vectors.data + i * vectors.columns, vectors.columns));
    }
  });
}

void project(const Matrix& vectors, const Matrix& projection, float* out, std::size_t threads) {
  for_spans(vectors.rows, kRowsPerTask, threads, [&](Span rows) {
    multiply(vectors, rows, projection, {0, projection.rows},
             [&](std::size_t row, std::size_t column, const float* dots, std::size_t count) {
               std::copy_n(dots, count, out + row * projection.rows + column);
             });
  });
}

void cosines(const Embeddings& faces, const Pairs& pairs, float* out, std::size_t threads) {
  for_spans(pairs.count, kPairsPerTask, threads, [&](Span span) {
    const std::int32_t *a = pairs.a + span.start, *b = pairs.b + span.start;
    float dots[kPairsPerTask], scales[kPairsPerTask];
    FACECOV_KERNEL(dot_pairs)(faces.vectors, a, b, span.size(), dots);
    for (std::size_t i = 0; i < span.size(); ++i) scales[i] = faces.scales[a[i]] * faces.scales[b[i]];
    FACECOV_KERNEL(scale_dots)(dots, 1, scales, span.size(), out + span.start);
  });
}

void cosine_tile(const Embeddings& faces, Span rows, Span columns, float* out) {
  const auto scale_dots = FACECOV_KERNEL(scale_dots);
  multiply(faces.vectors, rows, faces.vectors, columns,
           [&](std::size_t row, std::size_t column, const float* dots, std::size_t count) {
             scale_dots(dots, faces.scales[row], faces.scales + column, count,
                        out + (row - rows.start) * columns.size() + (column - columns.start));
           });
}

void fuse(const Matrix& scores, const FusionRule& rule, const Pairs& pairs, float* out, std::size_t threads) {
  for_spans(pairs.count, kPairsPerTask, threads, [&](Span span) {
    std::fill(out + span.start, out + span.stop, 0.0f);
    for (std::size_t network = 0; network < scores.rows; ++network) {
      const float weight = rule.weights[network], *row = scores.data + network * scores.columns;
      for (std::size_t i = span.start; i < span.stop; ++i) out[i] += weight * row[i];
    }
    const float factors[] = {1, rule.alpha}, thr = rule.thr;
    for (std::size_t i = span.start; i < span.stop; ++i) {
      out[i] *=
          factors[(rule.detection_scores[pairs.a[i]] <= thr) | (rule.detection_scores[pairs.b[i]] <= thr)];
    }
  });
}

}  // namespace facecov
