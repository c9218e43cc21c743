// The searches for one photo's face.
#pragma once

#include <optional>

#include "cascade/looks.hpp"
#include "cascade/policy.hpp"

namespace facecov {

struct Box {
  double x, y, width, height;
};

struct Task {
  double width, height;    // of the photo
  std::optional<Box> box;  // points at the face
  Policy policy;
  bool assume_face;

  Point centre() const { return Point(width - 1, height - 1) / 2.0; }
};

// Seeks every face that could matter to the policy: a cheap pass first, and more only where evidence is weak.
Survey survey_photo(Looks& looks, const Task& task);

// The face that fills an aligned crop, for its pose and score. Crops without a face embed alike and would
// match, so they are refused unless a face is assumed; then there may be no leader.
Survey survey_crop(Looks& looks, const Task& task);

}  // namespace facecov
