#include <cmath>

#include "cascade/searches.hpp"
#include "check.hpp"

namespace facecov {
namespace {

Detection face(double score, Point centre, double size, double roll = 0) {
  Detection made{score, centre, size, size, roll, {{{-.2, -.1}, {.2, -.1}, {0, .1}, {-.15, .3}, {.15, .3}}}};
  for (Point& landmark : made.landmarks) landmark = centre + size * turn(roll) * landmark;
  return made;
}

void signs_of_a_larger_face() {
  const Detection small = face(0.9, {30, 30}, 40);
  const Detection too_weak = face(0.3, {200, 200}, 130), its_own_head = face(0.7, {32, 28}, 100);
  for (const Policy policy : {Policy::kDominant, Policy::kLargest, Policy::kCenter, Policy::kOnly}) {
    const FaceRule rule{policy, false, {200, 200}};
    for (const Detection& sign : {face(0.55, {200, 200}, 130), face(0.85, {200, 200}, 60, 90)}) {
      CHECK(rule.judge({small}, {sign}) == Verdict::kMainFaceUnclear);
    }
    CHECK(rule.judge({small}, {too_weak, its_own_head}) == Verdict::kFound);
  }
}

// A detector that is exact, and whose score falls as a face turns away from upright.
Detections seen_in(const View& view, const Detections& faces) {
  const Affine map = view.from_photo();
  Detections seen;
  for (const Detection& each : faces) {
    const double x = each.centre.real(), y = each.centre.imag(), size = each.size() * view.scale;
    const Point at(map.xx * x + map.xy * y + map.x0, map.yx * x + map.yy * y + map.y0);
    const double roll = (view.flip ? -1 : 1) * std::remainder(each.roll - view.roll, 360);
    const bool inside = std::min(at.real(), at.imag()) > 0 && std::max(at.real(), at.imag()) < view.side;
    if (inside && size > 12) seen.push_back(face(0.6 + 0.35 * turn(roll).real(), at, size, roll));
  }
  return seen;
}

void searches_end_with_each_photos_face(std::size_t most_pixels) {
  const std::vector<Detections> photos{{},
                                       {face(1, {200, 150}, 120, 100)},
                                       {face(1, {90, 90}, 50), face(1, {300, 200}, 110, -90)},
                                       {face(1, {90, 90}, 100), face(1, {300, 200}, 110)}};
  Searches searches({photos.size(), {400, 300, {}, Policy::kDominant, false}}, {false, false, most_pixels});
  while (!searches.batch().views.empty()) {
    std::vector<Detections> found;
    for (const View& view : searches.batch().views) {
      found.push_back(seen_in(view, photos[searches.batch().photos[found.size()]]));
    }
    searches.answer(found);
  }
  CHECK(searches.survey(0).verdict == Verdict::kNoFace);
  CHECK(searches.survey(3).verdict == Verdict::kSimilarSizes && searches.survey(3).count == 2);
  for (const std::size_t photo : {1u, 2u}) {
    const Survey& survey = searches.survey(photo);
    CHECK(survey.verdict == Verdict::kFound);
    for (std::size_t i = 0; i < 5; ++i) {
      CHECK(within(1e-6, survey.leader.value().landmarks[i], photos[photo].back().landmarks[i]));
    }
  }
}

}  // namespace

void test_cascade() {
  signs_of_a_larger_face();
  for (const std::size_t most_pixels : {1u, 100'000u}) searches_end_with_each_photos_face(most_pixels);
}

}  // namespace facecov
