#pragma once

#include <cstddef>
#include <cstdint>
#include <deque>
#include <vector>

#include "score/cosine.hpp"

namespace facecov {

// Unordered pairs of rows, held in four bytes each and reordered for the cache: by bands of the
// higher row, whose vectors stay cached, and within a band by the lower row, which streams past.
class PairList {
 public:
  explicit PairList(std::size_t rows);

  std::size_t rows() const { return rows_; }
  std::size_t size() const { return size_; }
  void add(const Pairs& pairs);
  void sort(std::size_t threads);
  void read(Span span, std::int32_t* lower, std::int32_t* higher) const;

 private:
  std::size_t rows_, bands_, size_ = 0;
  std::vector<std::deque<std::uint32_t>> tiles_;  // growing vectors would leave as much again in the heap
};

}  // namespace facecov
