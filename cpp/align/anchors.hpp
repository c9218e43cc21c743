#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <vector>

namespace facecov {

// Centre x and y, width, height, and five landmarks.
constexpr std::size_t kShapeSize = 14;

struct Anchor {
  std::int64_t image;
  double score;
  std::array<double, kShapeSize> shape;
};

// Joins a detector's overlapping anchors into faces, by image and then best first. A face has its
// best anchor's score and the weighted mean of their shapes, which jitters less than the best alone.
// Anchors that are empty or not finite are dropped.
std::vector<Anchor> merge_anchors(std::vector<Anchor> anchors);

}  // namespace facecov
