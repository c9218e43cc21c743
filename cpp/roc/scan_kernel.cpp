#include "roc/scan_kernel.hpp"

#include "common/simd.hpp"

namespace facecov::FACECOV_ISA {
namespace {

constexpr std::size_t kMarksAtOnce = 8;
static_assert(kRun % kMarksAtOnce == 0 && kListSlack >= kMarksAtOnce);

// For each byte, the positions of its ones and their number.
struct BitPositions {
  std::uint32_t of[256][kMarksAtOnce] = {};
  std::uint8_t count[256] = {};
  constexpr BitPositions() {
    for (unsigned byte = 0; byte < 256; ++byte) {
      for (unsigned bit = 0; bit < kMarksAtOnce; ++bit) {
        if (byte >> bit & 1) of[byte][count[byte]++] = bit;
      }
    }
  }
};
constexpr BitPositions kBitPositions;

// Lists the marks that are 1, without a branch. Those past `count` are 0.
inline void list_marked(const std::uint8_t* marks, std::size_t count, RunList& list) {
  using Eight = std::uint32_t __attribute__((vector_size(4 * kMarksAtOnce)));
  static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);
  constexpr std::uint64_t kBytesToBits = 0x0102040810204080;
  std::size_t found = 0;
  Eight first{}, indices;
  for (std::size_t at = 0; at < count; at += kMarksAtOnce, first += kMarksAtOnce) {
    const std::size_t byte = load<std::uint64_t>(marks + at) * kBytesToBits >> 56;
    __builtin_memcpy(&indices, kBitPositions.of[byte], sizeof indices);
    indices += first;
    __builtin_memcpy(list.indices + found, &indices, sizeof indices);
    found += kBitPositions.count[byte];
  }
  list.size = found;
}

template <class Score>
inline void list_by_class(const Score* __restrict scores, const std::uint8_t* __restrict genuine,
                          std::size_t count, double floor, double ceiling, RunList& impostors,
                          RunList& genuines) {
  // Rounding the limits to float can only add candidates.
  const auto low = static_cast<Score>(floor), high = static_cast<Score>(ceiling);
  std::uint8_t marks[2][kRun] = {}, any_genuine = 0;
  for (std::size_t i = 0; i < count; ++i) {
    marks[0][i] = !(scores[i] < low) & (genuine[i] == 0);
    marks[1][i] = !(scores[i] > high) & (genuine[i] != 0);
    any_genuine |= marks[1][i];
  }
  list_marked(marks[0], count, impostors);
  list_marked(marks[1], any_genuine ? count : 0, genuines);
}

inline std::int32_t sign(std::uint32_t salt) { return static_cast<std::int32_t>(salt) >> 31 | 1; }

}  // namespace

void place_cosines(const float* scores, const std::uint8_t* __restrict genuine, std::size_t count,
                   std::uint32_t bins, std::uint32_t* __restrict places) {
  const auto middle = static_cast<std::int32_t>(bins / 2);
  const Floats half = Floats{} + static_cast<float>(middle);
  // Scaling by a power of two is exact, so a score on an edge lands in the bin above it.
  const auto bin_of = [&](Floats score) {
    const Floats scaled = score * half, raised = scaled > -half ? scaled : -half;
    const Floats held = raised < half - 1 ? raised : half - 1;
    const Ints whole = truncate(held), floor = whole + (held < to_floats(whole));
    return score == score ? floor + middle : Ints{} + 2 * middle;
  };
  std::size_t at = 0;
  for (; at + kLanes <= count; at += kLanes) store(places + at, bin_of(load<Floats>(scores + at)));
  for (; at < count; ++at) places[at] = static_cast<std::uint32_t>(bin_of(Floats{} + scores[at])[0]);
  for (std::size_t i = 0; i < count; ++i) places[i] = places[i] << 1 | (genuine[i] != 0);
}

Highest find_cells(const std::uint32_t* __restrict places, const std::uint16_t* __restrict labels,
                   std::size_t count, std::uint32_t bins, unsigned shift, std::uint32_t* __restrict cells) {
  std::uint32_t top_place = 0;
  std::uint16_t top_label = 0;
  for (std::size_t i = 0; i < count; ++i) {
    top_place = places[i] > top_place ? places[i] : top_place;
    cells[i] = (places[i] & 1) * (bins + 1) + (places[i] >> 1 >> shift);
  }
  for (std::size_t i = 0; labels && i < count; ++i) {
    top_label = labels[i] > top_label ? labels[i] : top_label;
    cells[i] += labels[i] * (2 * (bins + 1));
  }
  return {top_label, top_place >> 1 >> shift};
}

void rank_among(const double* __restrict values, std::size_t count, const double* __restrict edges,
                std::size_t edge_count, std::int64_t* __restrict ranks) {
  const auto missing = static_cast<std::int64_t>(edge_count + 1);
  for (std::size_t i = 0; i < count; ++i) ranks[i] = values[i] == values[i] ? 0 : missing;
  for (std::size_t edge = 0; edge < edge_count; ++edge) {
    for (std::size_t i = 0; i < count; ++i) ranks[i] += values[i] >= edges[edge];
  }
}

void list_candidates(const float* scores, const std::uint8_t* genuine, std::size_t count, double floor,
                     double ceiling, RunList& impostors, RunList& genuines) {
  list_by_class(scores, genuine, count, floor, ceiling, impostors, genuines);
}

void list_candidates_wide(const double* scores, const std::uint8_t* genuine, std::size_t count, double floor,
                          double ceiling, RunList& impostors, RunList& genuines) {
  list_by_class(scores, genuine, count, floor, ceiling, impostors, genuines);
}

void find_steps(const double* scores, std::size_t count, Steps grid, std::uint32_t* steps) {
  using Doubles = double __attribute__((vector_size(FACECOV_VECTOR_BYTES)));
  using HalfInts = std::int32_t __attribute__((vector_size(FACECOV_VECTOR_BYTES / 2)));
  const Doubles highest = Doubles{} + (grid.count - 2), outside = Doubles{} - 1;
  const auto steps_of = [&](Doubles score) {
    const Doubles at = (score - grid.low) * grid.per_unit, held = at < highest ? at : highest;
    return __builtin_convertvector(at >= 0 ? held : outside, HalfInts) + 1;
  };
  std::size_t at = 0;
  for (; at + kLanes / 2 <= count; at += kLanes / 2) store(steps + at, steps_of(load<Doubles>(scores + at)));
  for (; at < count; ++at) steps[at] = static_cast<std::uint32_t>(steps_of(Doubles{} + scores[at])[0]);
}

void list_streaks(SubjectRun pairs, const std::uint16_t* labels, std::uint16_t none, RunList& firsts,
                  RunList& lasts) {
  const auto [a, b, genuine, size] = pairs;
  std::uint8_t ends[kRun] = {};
  for (std::size_t i = 0; i + 1 < size; ++i) {
    ends[i] = (a[i] != a[i + 1]) | (b[i] != b[i + 1]) | (genuine[i] != genuine[i + 1]);
  }
  ends[size - 1] = 1;
  if (labels) {
    for (std::size_t i = 0; i + 1 < size; ++i) ends[i] |= labels[i] != labels[i + 1];
  }
  std::uint8_t starts[kRun] = {1};
  __builtin_memcpy(starts + 1, ends, size - 1);
  if (labels) {
    for (std::size_t i = 0; i < size; ++i) starts[i] &= labels[i] != none, ends[i] &= labels[i] != none;
  }
  list_marked(starts, size, firsts);
  list_marked(ends, size, lasts);
}

bool find_entries(SubjectRun pairs, SketchShape shape, SketchEntries& __restrict entries) {
  const auto *a = reinterpret_cast<const std::uint32_t*>(pairs.a),
             *b = reinterpret_cast<const std::uint32_t*>(pairs.b);
  std::uint32_t top = 0;  // a negative subject becomes a huge one
  for (std::size_t i = 0; i < pairs.size; ++i) {
    const std::uint32_t high = a[i] > b[i] ? a[i] : b[i];
    top = high > top ? high : top;
  }
  if (top >= shape.subjects || top > INT32_MAX) return false;

  std::uint32_t salts[2][kRun];
  for (std::size_t i = 0; i < pairs.size; ++i)
    salts[0][i] = shape.salts[a[i]], salts[1][i] = shape.salts[b[i]];
  const auto part = static_cast<std::uint32_t>(shape.subject_cells);
  const auto pair_mask = static_cast<std::uint32_t>(shape.pair_cells - 1);
  for (std::size_t i = 0; i < pairs.size; ++i) {
    const std::int32_t impostor = pairs.genuine[i] == 0 ? -1 : 0;
    const std::uint32_t high = a[i] > b[i] ? a[i] : b[i], low = a[i] ^ b[i] ^ high;
    const std::uint32_t triangle = (high + 1) / 2 * (high | 1);  // high × (high + 1) / 2, with no bit lost
    entries.cells[0][i] = (part & static_cast<std::uint32_t>(impostor)) + (a[i] & (part - 1));
    entries.cells[1][i] = part + (b[i] & (part - 1));
    entries.cells[2][i] = 2 * part + ((triangle + low) & pair_mask);
    entries.signs[0][i] = sign(salts[0][i]);
    entries.signs[1][i] = sign(salts[1][i]) & impostor;
    entries.signs[2][i] = sign(salts[0][i] * salts[1][i]) & impostor;
  }
  return true;
}

}  // namespace facecov::FACECOV_ISA
