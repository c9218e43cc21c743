// Which of a photo's faces is the one to compare.
#pragma once

#include <optional>

#include "cascade/detection.hpp"

namespace facecov {

// In pixels. Below it too many genuine pairs would get "no match": see docs/accuracy.md.
constexpr int kSmallestFace = 32;

enum class Policy { kDominant, kLargest, kCenter, kOnly };

enum class Verdict {
  kFound,
  kNoFace,
  kMainFaceUnclear,
  kSeveralPeople,
  kSimilarSizes,
  kFaceTooSmall,
  kBadBox,
  kCropTooSmall,
  kEmptyCrop,
};

// What a search saw of a photo.
struct Survey {
  Verdict verdict;
  std::optional<Detection> leader = {};  // the face to take, unless the verdict refuses it
  Detections faces = {};                 // those confirmed, largest first
  std::size_t count = 0;                 // with the likely ones that were not worth confirming
};

struct FaceRule {
  Policy policy;
  bool assume_face;  // the image is known to hold a face, so the best candidate is taken
  Point centre;

  // Lowest for the face to take.
  double rank(const Detection& face) const;
  const Detection& leader(const Detections& faces) const;
  // The size of the smallest face that could change the outcome; infinite where none could.
  double smallest_rival(const Detection& leader) const;
  // Whether a candidate that failed as a face may yet be the subject, and `leader` the background.
  bool overshadows(const Detection& candidate, const Detection& leader) const;
  // `unclear` are the candidates that were not confirmed as faces.
  Verdict judge(const Detections& faces, const Detections& unclear) const;
};

}  // namespace facecov
