// Projection, cosines and fusion. Nothing here checks an index: the bindings do.
#pragma once

#include <cstddef>
#include <cstdint>

namespace facecov {

struct Matrix {
  const float* data;
  std::size_t rows, columns;
};

// Vectors with their inverse lengths, so that they need no normalised copy. A NaN scale marks a
// face that was not acquired, and makes each of its scores NaN.
struct Embeddings {
  Matrix vectors;
  const float* scales;
};

struct Span {
  std::size_t start, stop;
  std::size_t size() const { return stop - start; }
};

struct Pairs {
  const std::int32_t *a, *b;
  std::size_t count;
};

struct FusionRule {
  const float* weights;           // one for each network; they add up to 1
  const float* detection_scores;  // one for each face; NaN is never low
  float thr, alpha;
};

void norms(const Matrix& vectors, double* out, std::size_t threads);

// out[i] = projection · vectors[i]
void project(const Matrix& vectors, const Matrix& projection, float* out, std::size_t threads);

void cosines(const Embeddings& faces, const Pairs& pairs, float* out, std::size_t threads);

// Each of `rows` against each of `columns`, row by row.
void cosine_tile(const Embeddings& faces, Span rows, Span columns, float* out);

// `scores` has a row for each network and a column for each pair.
void fuse(const Matrix& scores, const FusionRule& rule, const Pairs& pairs, float* out, std::size_t threads);

}  // namespace facecov
