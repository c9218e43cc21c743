#include "cascade/cascade.hpp"

namespace facecov {
namespace {

// The crop's height within its view. The second is tried where the first shows no face.
constexpr int kViewSide = 160;
constexpr double kViewSpans[]{100, 132};
// A data set should lose no profile. The policies of verifying and enrolling must refuse what is doubtful.
constexpr double kFaceScore = 0.4, kSureFaceScore = 0.7;
// As shares of the crop's height: the sizes of a face that fills it, and how far from its middle that lies.
constexpr double kSmallest = 0.4, kLargest = 1.35, kFarthest = 0.25;

}  // namespace

Survey survey_crop(Looks& looks, const Task& task) {
  if (task.height < kSmallestFace && !task.assume_face) return {Verdict::kCropTooSmall};
  const bool strict = task.policy == Policy::kDominant || task.policy == Policy::kOnly;
  for (const double span : kViewSpans) {
    const auto found = looks.detect({{task.centre(), span / task.height, 0, kViewSide}});
    for (const Detection& face : found.front()) {
      const bool fills = kSmallest * task.height < face.size() && face.size() < kLargest * task.height &&
                         within(kFarthest * task.height, face.centre, task.centre());
      if (fills && face.score >= (strict ? kSureFaceScore : kFaceScore)) return {Verdict::kFound, face};
    }
  }
  return {task.assume_face ? Verdict::kFound : Verdict::kEmptyCrop};
}

}  // namespace facecov
