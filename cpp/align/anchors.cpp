#include "align/anchors.hpp"

#include <algorithm>
#include <cmath>

namespace facecov {
namespace {

constexpr double kSameFaceOverlap = 0.3;
constexpr double kVotePower = 8;

bool unusable(const Anchor& anchor) {
  const auto finite = [](double value) { return std::isfinite(value); };
  return !(anchor.score > 0 && finite(anchor.score) && anchor.shape[2] > 1 && anchor.shape[3] > 1 &&
           std::all_of(anchor.shape.begin(), anchor.shape.end(), finite));
}

bool overlap(const Anchor& one, const Anchor& other) {
  const auto &a = one.shape, &b = other.shape;
  double shared = 1;
  for (std::size_t axis = 0; axis < 2; ++axis) {
    const double reach = (a[axis + 2] + b[axis + 2]) / 2 - std::abs(a[axis] - b[axis]);
    shared *= std::clamp(reach, 0.0, std::min(a[axis + 2], b[axis + 2]));
  }
  return shared > kSameFaceOverlap * (a[2] * a[3] + b[2] * b[3] - shared);
}

}  // namespace

std::vector<Anchor> merge_anchors(std::vector<Anchor> anchors) {
  anchors.erase(std::remove_if(anchors.begin(), anchors.end(), unusable), anchors.end());
  std::stable_sort(anchors.begin(), anchors.end(), [](const Anchor& a, const Anchor& b) {
    return a.image != b.image ? a.image < b.image : a.score > b.score;
  });
  std::vector<Anchor> faces;
  std::vector<bool> taken(anchors.size());
  for (std::size_t best = 0; best < anchors.size(); ++best) {
    if (taken[best]) continue;
    Anchor face = anchors[best];
    double votes = 1;
    for (std::size_t i = best + 1; i < anchors.size() && anchors[i].image == face.image; ++i) {
      if (taken[i] || !overlap(anchors[best], anchors[i])) continue;
      taken[i] = true;
      const double vote = std::pow(anchors[i].score / face.score, kVotePower);
      for (std::size_t k = 0; k < kShapeSize; ++k) face.shape[k] += vote * anchors[i].shape[k];
      votes += vote;
    }
    for (double& value : face.shape) value /= votes;
    faces.push_back(face);
  }
  return faces;
}

}  // namespace facecov
