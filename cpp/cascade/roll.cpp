#include "cascade/roll.hpp"

#include <cmath>
#include <initializer_list>

namespace facecov {
namespace {

// A view's side and the face's size within it, in pixels.
struct Framing {
  int side, face;
};
constexpr Framing kCoarseView{64, 50}, kFineView{96, 72};
constexpr Framing kFinestViews[]{{128, 88}, {128, 108}};
// A plain mask hides a face in small views, and fine lines over a portrait hide it in large ones.
constexpr Framing kOtherViews[]{{224, 150}, {160, 104}, {96, 48}, {64, 32}};

// Turns are counted in steps.
constexpr std::size_t kSteps = 12, kUpsideDown = kSteps / 2;
constexpr double kStep = 360.0 / kSteps;
using ByTurn = std::array<Detection, kSteps>;

// An upside-down face can score nearly as well as an upright one, so every peak this near the best is tried.
constexpr double kRivalMargin = 0.1;
constexpr std::size_t kMostRivals = 3;
constexpr double kClearScore = 0.88, kClearLead = 0.03;
constexpr double kSettledTurn = 20;
constexpr double kLeastCoarseScore = 0.3, kLeastFineScore = 0.5, kLeastScoreAgain = 0.75;
constexpr double kCoarseWeight = 0.25;

View view_of(const Detection& face, Framing framing, std::size_t steps, bool flip) {
  const double roll = face.roll + kStep * static_cast<double>(steps);
  return {face.centre, framing.face / face.size(), roll, framing.side, flip};
}

// `face` as each view shows it; with a score of 0 where it does not.
Detections track(Looks& looks, const Detection& face, const std::vector<View>& views) {
  Detections tracked;
  for (const Detections& found : looks.detect(views)) {
    Detection unseen = face;
    unseen.score = 0;
    unseen.roll = views[tracked.size()].roll;
    const auto same =
        std::find_if(found.begin(), found.end(), [&](auto& each) { return same_face(each, face); });
    tracked.push_back(same == found.end() ? unseen : *same);
  }
  return tracked;
}

// The mean of each framing and its mirror image.
RefinedFace refine(Looks& looks, const Detection& face, std::initializer_list<Framing> framings) {
  std::vector<View> views;
  for (const Framing framing : framings) {
    for (const bool flip : {false, true}) views.push_back(view_of(face, framing, 0, flip));
  }
  const Detections seen = track(looks, face, views);
  const double share = 1 / static_cast<double>(seen.size());
  Detection mean;
  for (const Detection& each : seen) {
    mean.score += share * each.score;
    add_shape(mean, each, share);
  }
  mean.roll = roll_of(mean.landmarks);
  double scatter = 0;
  for (const Detection& each : seen) {
    for (std::size_t i = 0; i < 5; ++i)
      scatter += std::sqrt(std::norm(each.landmarks[i] - mean.landmarks[i]));
  }
  return {mean, share * scatter / (5 * mean.size())};
}

double score_before(const ByTurn& seen, std::size_t turn) { return seen[(turn + kSteps - 1) % kSteps].score; }
double score_after(const ByTurn& seen, std::size_t turn) { return seen[(turn + 1) % kSteps].score; }

bool is_peak(const ByTurn& seen, std::size_t turn, double floor) {
  return seen[turn].score >= std::max({floor, score_before(seen, turn), score_after(seen, turn)});
}

// Best first.
std::vector<std::size_t> peaks_of(const ByTurn& seen) {
  double floor = kLeastCoarseScore;
  for (const Detection& each : seen) floor = std::max(floor, each.score - kRivalMargin);
  std::vector<std::size_t> peaks;
  for (std::size_t turn = 0; turn < kSteps; ++turn) {
    if (is_peak(seen, turn, floor)) peaks.push_back(turn);
  }
  sort_by(peaks, [&](std::size_t turn) { return -seen[turn].score; });
  peaks.resize(std::min(peaks.size(), kMostRivals));
  return peaks;
}

// Where the parabola through the logits of a peak and its neighbours is highest, in steps from the peak.
double vertex(const ByTurn& seen, std::size_t turn) {
  const auto logit = [](double score) {
    const double p = std::clamp(score, 0.05, 0.99);
    return std::log(p / (1 - p));
  };
  const double before = logit(score_before(seen, turn)), after = logit(score_after(seen, turn));
  return (after - before) / (2 * std::max(2 * logit(seen[turn].score) - before - after, 0.1));
}

std::optional<RefinedFace> search_rolls(Looks& looks, const Detection& candidate) {
  ByTurn seen;
  const auto detect_at = [&](std::initializer_list<std::size_t> turns) {
    std::vector<View> views;
    // Turns to the left are mirrored, so that a detector's preference for one side cancels.
    for (const auto turn : turns) views.push_back(view_of(candidate, kCoarseView, turn, turn > kUpsideDown));
    auto turn = turns.begin();
    for (const Detection& face : track(looks, candidate, views)) seen[*turn++] = face;
  };
  detect_at({1, kSteps - 1, 0, kUpsideDown});  // in the order that is quickest to draw
  std::vector<std::size_t> peaks{0};
  const bool clearly_upright = is_peak(seen, 0, std::max(kClearScore, seen[kUpsideDown].score + kClearLead));
  if (!clearly_upright) {
    detect_at({2, 4, 5, 7, 8, 10, 3, 9});
    peaks = peaks_of(seen);
  }
  std::optional<RefinedFace> best;
  double best_merit = 0;
  for (const std::size_t turn : peaks) {
    Detection peak = seen[turn];
    peak.roll += kStep * vertex(seen, turn);
    const RefinedFace refined = refine(looks, peak, {kFineView});
    const double merit = refined.face.score + kCoarseWeight * peak.score;
    if (!best || merit > best_merit) best = refined, best_merit = merit;
  }
  return best;
}

bool is_unsettled(const Detection& candidate, const Detection& face) {
  return face.score < kClearScore || std::abs(std::remainder(face.roll - candidate.roll, 360)) > kSettledTurn;
}

}  // namespace

std::optional<RefinedFace> estimate_roll(Looks& looks, const Detection& candidate) {
  auto best = search_rolls(looks, candidate);
  if (best && best->face.score > kLeastFineScore && is_unsettled(candidate, best->face)) {
    // A rolled face was framed badly in the coarse views, so they are taken again around what they found.
    if (const auto again = search_rolls(looks, best->face)) best = again;
  }
  if (best && kLeastFineScore < best->face.score && best->face.score < kClearScore) {
    // A face gains from being better framed, and a chance likeness falls apart.
    best = refine(looks, best->face, {kFinestViews[0], kFinestViews[1]});
  }
  return best && best->face.score > 0 ? best : std::nullopt;
}

std::optional<RefinedFace> refine_again(Looks& looks, const Detection& candidate) {
  std::vector<std::pair<RefinedFace, Framing>> tried;
  for (const Framing framing : kOtherViews) tried.emplace_back(refine(looks, candidate, {framing}), framing);
  sort_by(tried, [](const auto& each) { return each.first.disagreement - each.first.face.score; });
  const Detection& face = tried.front().first.face;
  if (face.score < kLeastScoreAgain) return std::nullopt;
  std::vector<View> views;
  for (std::size_t turn = 2; turn < kSteps - 1; ++turn) {
    views.push_back(view_of(face, tried.front().second, turn, false));
  }
  const auto is_better = [&](const Detection& turned) { return turned.score >= face.score; };
  if (any_of(track(looks, face, views), is_better)) return std::nullopt;
  return tried.front().first;
}

}  // namespace facecov
