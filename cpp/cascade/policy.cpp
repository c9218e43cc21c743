#include "cascade/policy.hpp"

#include <cmath>

namespace facecov {
namespace {

constexpr double kRivalArea = 0.5;
constexpr double kSmallestBystander = 20;
constexpr double kSameHead = 0.6;  // a candidate centred within this many face sizes is the face's own head

// A sign of a larger face than the one found.
struct Sign {
  double least_multiple, least_score, most_roll;
};
constexpr Sign kLargerFace[]{{1.4, 0.78, 180}, {2.0, 0.5, 40}};

}  // namespace

double FaceRule::rank(const Detection& face) const {
  return policy == Policy::kCenter ? std::norm(face.centre - centre) : -face.area();
}

const Detection& FaceRule::leader(const Detections& faces) const {
  return *std::min_element(faces.begin(), faces.end(), [&](auto& a, auto& b) { return rank(a) < rank(b); });
}

double FaceRule::smallest_rival(const Detection& leader) const {
  if (policy == Policy::kCenter)
    return within(leader.width / 2, leader.centre, centre) ? INFINITY : kSmallestFace;
  if (policy == Policy::kOnly) return kSmallestBystander;
  return leader.size() * (policy == Policy::kDominant ? std::sqrt(kRivalArea) : 1);
}

bool FaceRule::overshadows(const Detection& candidate, const Detection& leader) const {
  const auto shows = [&](const Sign& sign) {
    return candidate.size() >= sign.least_multiple * leader.size() && candidate.score >= sign.least_score &&
           std::abs(std::remainder(candidate.roll, 360)) <= sign.most_roll;
  };
  return std::any_of(std::begin(kLargerFace), std::end(kLargerFace), shows) &&
         !within(kSameHead * leader.size(), candidate.centre, leader.centre) &&
         rank(candidate) < rank(leader);
}

Verdict FaceRule::judge(const Detections& faces, const Detections& unclear) const {
  if (faces.empty()) return Verdict::kNoFace;
  const Detection& first = leader(faces);
  const auto hides = [&](const Detection& each) { return overshadows(each, first); };
  const auto rivals = [&](const Detection& each) {
    return &each != &first && each.area() > kRivalArea * first.area();
  };
  if (!assume_face && any_of(unclear, hides)) return Verdict::kMainFaceUnclear;
  if (policy == Policy::kOnly && faces.size() > 1) return Verdict::kSeveralPeople;
  if (policy == Policy::kDominant && any_of(faces, rivals)) return Verdict::kSimilarSizes;
  return first.size() < kSmallestFace && !assume_face ? Verdict::kFaceTooSmall : Verdict::kFound;
}

}  // namespace facecov
