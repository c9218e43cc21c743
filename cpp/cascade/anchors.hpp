// From the raw outputs of YuNet or SCRFD to faces.
#pragma once

#include <cstddef>
#include <vector>

#include "cascade/detection.hpp"

namespace facecov {

enum class Decoder { kYunet, kScrfd };

// One image's outputs at one stride, a row for each anchor.
struct Level {
  std::size_t stride, rows;
  const float* scores;
  const float* objectness;  // only YuNet has it
  const float* boxes;       // 4 a row
  const float* landmarks;   // 10 a row
  const float* anchors;     // each row's anchor, where a GPU sent back only the best rows; or null
};

// The faces in an image that is `width` pixels wide, best first. A face has its best anchor's score and the
// weighted mean of the shapes that overlap it, which jitters less than the best alone. Anchors that are
// empty or not finite are dropped.
Detections decode_anchors(Decoder decoder, const std::vector<Level>& levels, std::size_t width);

}  // namespace facecov
