#include "cascade/cascade.hpp"

#include <cmath>
#include <initializer_list>

#include "cascade/roll.hpp"

namespace facecov {
namespace {

// A view of the whole photo: its side, and the photo's long side within it. The rest is padding, for faces
// at the edge.
struct Pass {
  int side, span;
};
constexpr Pass kPasses[]{{160, 136}, {384, 368}, {800, 784}};
constexpr Pass kCloseUp{160, 80}, kGlance{64, 56};
constexpr int kLargestStride = 32;
using Rolls = std::initializer_list<int>;

// The smallest face that a pass finds reliably, in its own pixels.
constexpr double kSureSize = 30, kSureSizeUpsideDown = 44, kSureSizeInEmptyPhoto = 18,
                 kSureSizeAtAGlance = 25;
// A face this small in the first pass may be a portrait behind one that fills the frame.
constexpr double kBackgroundSize = 20;
// A card that someone holds up shows a portrait of about this share of their own face's size.
constexpr double kCardPortrait = 0.2, kCountedSize = 16;
constexpr double kBoxContext = 2, kLargestBox = 1e7;

constexpr double kCandidateScore = 0.25;
constexpr std::size_t kMostRejectedPerPass = 6;
// A first guess at a rolled face's size can be this much too small.
constexpr double kSizeDoubt = 0.75;

constexpr double kFaceScore = 0.82, kFaceDisagreement = 0.055;
constexpr double kAssumedFaceScore = 0.7, kLikelyScore = 0.7;
constexpr double kSecondLookScore = 0.6, kFaceScoreAgain = 0.85;
constexpr std::size_t kMostSecondLooks = 2;

// Searching rotations finds faces in cups and gravel too, but their views seldom agree.
bool is_face(const RefinedFace& found) {
  return found.face.score >= kFaceScore && found.disagreement <= kFaceDisagreement;
}

// A second look is a second chance for things too, so it must be surer, unless the scan was sure.
bool is_face_again(const Detection& candidate, const RefinedFace& found) {
  const bool sure = found.face.score >= kFaceScoreAgain || candidate.score >= kFaceScore;
  return sure && found.disagreement <= kFaceDisagreement && found.face.size() >= kSmallestFace;
}

bool is_likely(const Detection& candidate) { return candidate.score >= kLikelyScore; }

bool is_among(const Detections& faces, const Detection& face) {
  return any_of(faces, [&](const Detection& each) { return same_face(each, face); });
}

bool overlaps(const Detections& faces, const Detection& face) {
  return any_of(faces, [&](const Detection& each) {
    return within(std::max(each.size(), face.size()) / 2, each.centre, face.centre);
  });
}

// What is known so far of one photo.
class Cascade {
 public:
  Cascade(Looks& looks, const Task& task)
      : looks_(looks),
        task_(task),
        rule_{task.policy, task.assume_face, task.centre()},
        extent_(std::max(task.width, task.height)) {
    if (const auto& box = task.box) {
      rule_.policy = Policy::kCenter;
      rule_.centre = {box->x + box->width / 2, box->y + box->height / 2};
      extent_ = kBoxContext * std::max(box->width, box->height);
    }
  }

  Survey run() {
    const Pass* finest = kPasses;
    for (const Pass& pass : kPasses) {
      finest = &pass;
      const double shrink = pass.span / extent_;
      scan(pass, {0});
      if (&pass == kPasses && glance_suffices()) {
        scan_if_glimpsed(pass);
      } else if (std::isfinite(smallest_rival())) {
        scan(pass, {90});
      }
      const double rival = smallest_rival() * shrink;
      if (faces_.empty() || task_.policy == Policy::kOnly ||
          (kSureSize <= rival && rival < kSureSizeUpsideDown)) {
        scan(pass, {180, 270});
      }
      if (&pass == kPasses) {
        const auto in_front = [&](const Detection& face) { return face.size() * shrink >= kBackgroundSize; };
        if (faces_.empty()) {
          scan(kCloseUp, {0, 45, 135, 225, 315});
        } else if (!rule_.assume_face && !any_of(faces_, in_front)) {
          scan(kCloseUp, {0});
        }
      }
      if (task_.box || smallest_rival() * shrink >= (is_empty() ? kSureSizeInEmptyPhoto : kSureSize)) break;
    }
    if (!rule_.assume_face) examine_again();
    return outcome(finest == kPasses && may_hide_portrait() ? detect(kPasses[1], {0}).front() : Detections{});
  }

 private:
  double smallest_rival() const {
    return faces_.empty() ? kSmallestFace : rule_.smallest_rival(rule_.leader(faces_));
  }

  // Whether nothing so far has looked like a face.
  bool is_empty() const {
    return faces_.empty() && !rule_.assume_face && !any_of(candidates_, is_likely) &&
           !any_of(doubtful_, is_likely);
  }

  std::vector<Detections> detect(const Pass& pass, Rolls rolls) {
    const double shrink = pass.span / extent_;
    if (pass.side <= kPasses[0].side) {
      std::vector<View> views;
      for (const double roll : rolls) views.push_back({rule_.centre, shrink, roll, pass.side});
      return looks_.detect(views);
    }
    // A large view of an oblong photo is much padding. Whole strides are cut, so that no anchor moves.
    const auto cut = [&](double length) {
      return static_cast<int>(pass.span - length * shrink) / (2 * kLargestStride) * kLargestStride;
    };
    std::vector<Detections> found;
    for (const int roll : rolls) {
      int left = cut(task_.width), top = cut(task_.height);
      if (roll % 180 != 0) std::swap(left, top);
      const Point centre = rule_.centre + Point(left, top) * turn(roll) / shrink;
      const View view{centre, shrink, static_cast<double>(roll), pass.side};
      found.push_back(looks_.detect({view}, {pass.side - 2 * left, pass.side - 2 * top}).front());
    }
    return found;
  }

  void scan(const Pass& pass, Rolls rolls) {
    Detections found;
    for (const Detections& in_view : detect(pass, rolls)) {
      for (const Detection& face : in_view) {
        if (face.score >= kCandidateScore) found.push_back(face);
      }
    }
    candidates_.insert(candidates_.end(), found.begin(), found.end());
    // Sure faces first, the rule's favourite leading, since each one rules others out.
    sort_by(found, [&](const Detection& each) {
      const bool sure = each.score >= kFaceScore;
      return std::pair(!sure, sure ? rule_.rank(each) : -each.score);
    });
    const std::size_t limit = rejected_.size() + kMostRejectedPerPass;
    for (const Detection& candidate : found) {
      if (rejected_.size() < limit && could_matter(candidate)) examine(candidate);
    }
  }

  bool glance_suffices() const {
    const bool by_size = rule_.policy == Policy::kLargest || rule_.policy == Policy::kDominant;
    return by_size && !faces_.empty() && smallest_rival() * kGlance.span / extent_ >= kSureSizeAtAGlance;
  }

  // A rival of a large face shows in small views, so the turned scan waits for a sign of one.
  void scan_if_glimpsed(const Pass& pass) {
    const auto is_new = [&](const Detection& each) { return !is_among(faces_, each); };
    const auto glimpsed = detect(kGlance, {90, 270});
    const bool to_the_right = any_of(glimpsed[0], is_new), to_the_left = any_of(glimpsed[1], is_new);
    if (to_the_right || to_the_left) scan(pass, {90});
    if (to_the_left) scan(pass, {270});
  }

  // Such a face changes no outcome, but a verification should count it.
  bool may_hide_portrait() const {
    if (rule_.policy != Policy::kDominant || faces_.empty()) return false;
    const double smallest = std::max<double>(kSmallestFace, kCardPortrait * rule_.leader(faces_).size());
    return smallest * kPasses[0].span / extent_ < kCountedSize;
  }

  bool could_matter(const Detection& candidate) const {
    const auto failed_already = [&](const Detection& each) {
      return same_face(candidate, each) && candidate.score <= each.score;
    };
    if (!in_box(candidate) || is_among(faces_, candidate) || any_of(rejected_, failed_already)) return false;
    return faces_.empty() || candidate.size() >= kSizeDoubt * smallest_rival();
  }

  void examine(const Detection& candidate) {
    const auto found = estimate_roll(looks_, candidate);
    if (found && in_box(found->face)) {
      if (is_face(*found) || (rule_.assume_face && found->face.score >= kAssumedFaceScore)) {
        return confirm(found->face);
      }
      doubtful_.push_back(found->face);
    }
    rejected_.push_back(candidate);
  }

  // Gives a second look to strong candidates that failed, where the answer would be a refusal.
  void examine_again() {
    Detections tried;
    for (const Detection& candidate : unclear()) {
      if (candidate.score < kSecondLookScore || tried.size() == kMostSecondLooks) break;
      const bool wanted = faces_.empty() || rule_.policy == Policy::kOnly ||
                          rule_.overshadows(candidate, rule_.leader(faces_));
      if (!wanted || is_among(tried, candidate) || is_among(faces_, candidate)) continue;
      tried.push_back(candidate);
      const auto found = refine_again(looks_, candidate);
      if (found && is_face_again(candidate, *found)) confirm(found->face);
    }
  }

  void confirm(const Detection& face) {
    if (!is_among(faces_, face)) faces_.push_back(face);
  }

  // The candidates that were rejected, or too small to matter to the rule. Best first.
  Detections unclear() const {
    Detections others;
    for (const Detections* seen : {&candidates_, &doubtful_}) {
      for (const Detection& each : *seen) {
        if (in_box(each) && !is_among(faces_, each)) others.push_back(each);
      }
    }
    sort_by(others, [](const Detection& each) { return -each.score; });
    return others;
  }

  bool in_box(const Detection& face) const {
    const auto& box = task_.box;
    const double x = face.centre.real(), y = face.centre.imag();
    return !box || (box->x <= x && x <= box->x + box->width && box->y <= y && y <= box->y + box->height);
  }

  Survey outcome(const Detections& only_counted) const {
    Detections faces = faces_;
    if (faces.empty() && rule_.assume_face && !doubtful_.empty()) {
      const auto worse = [](const Detection& a, const Detection& b) { return a.score < b.score; };
      faces = {*std::max_element(doubtful_.begin(), doubtful_.end(), worse)};
    }
    if (faces.empty()) return {Verdict::kNoFace};
    sort_by(faces, [](const Detection& face) { return -face.area(); });
    const Detections others = unclear();
    Detections counted = faces;
    for (const Detections* seen : {&others, &only_counted}) {
      for (const Detection& each : *seen) {
        if (is_likely(each) && !overlaps(counted, each)) counted.push_back(each);
      }
    }
    return {rule_.judge(faces, others), rule_.leader(faces), faces, counted.size()};
  }

  Looks& looks_;
  const Task& task_;
  FaceRule rule_;
  double extent_;          // the length that a pass spans
  Detections candidates_;  // all that the scans found
  Detections faces_;       // refined, and confirmed
  Detections doubtful_;    // refined, and not confirmed
  Detections rejected_;    // candidates that were examined, and gave no face
};

bool is_plausible(const Box& box) {
  return std::min(box.width, box.height) >= 1 &&
         std::max({std::abs(box.x), std::abs(box.y), box.width, box.height}) < kLargestBox;
}

}  // namespace

Survey survey_photo(Looks& looks, const Task& task) {
  if (task.box && !is_plausible(*task.box)) return {Verdict::kBadBox};
  return Cascade(looks, task).run();
}

}  // namespace facecov
