#include "cascade/anchors.hpp"

#include <cmath>
#include <numeric>

namespace facecov {
namespace {

// YuNet's score is a square root. Taking one of SCRFD's too lets the cascade's limits serve both.
constexpr float kLowestSquaredScore = 0.04f;
constexpr double kSameFaceOverlap = 0.3;
constexpr double kVotePower = 8;

// The network gives lengths in strides, from the anchor's cell.
Detection shape_of(Decoder decoder, const Level& level, std::size_t row, std::size_t width) {
  const auto stride = static_cast<double>(level.stride), columns = static_cast<double>(width / level.stride);
  const double anchor = level.anchors ? level.anchors[row] : static_cast<double>(row);
  const double index = decoder == Decoder::kYunet ? anchor : std::floor(anchor / 2);
  const double line = std::floor(index / columns);
  const Point cell(index - line * columns, line);
  const float *box = level.boxes + 4 * row, *points = level.landmarks + 10 * row;
  Point centre(box[0], box[1]), size(std::exp(box[2]), std::exp(box[3]));
  if (decoder == Decoder::kScrfd) {  // distances to the four sides
    centre = Point(box[2] - box[0], box[3] - box[1]) / 2.0;
    size = Point(box[2] + box[0], box[3] + box[1]);
  }
  Detection face{0, (centre + cell) * stride, size.real() * stride, size.imag() * stride, 0, {}};
  for (Point& landmark : face.landmarks) {
    landmark = (Point(points[0], points[1]) + cell) * stride;
    points += 2;
  }
  return face;
}

bool usable(const Detection& face) {
  const Point sum = std::accumulate(face.landmarks.begin(), face.landmarks.end(), face.centre);
  return face.width > 1 && face.height > 1 && std::isfinite(face.score + face.area() + std::norm(sum));
}

bool overlap(const Detection& a, const Detection& b) {
  const auto shared_length = [](double one, double other, double apart) {
    return std::clamp((one + other) / 2 - std::abs(apart), 0.0, std::min(one, other));
  };
  const Point apart = a.centre - b.centre;
  const double shared =
      shared_length(a.width, b.width, apart.real()) * shared_length(a.height, b.height, apart.imag());
  return shared > kSameFaceOverlap * (a.area() + b.area() - shared);
}

Detections merge(Detections anchors) {
  sort_by(anchors, [](const Detection& anchor) { return -anchor.score; });
  Detections faces;
  std::vector<bool> taken(anchors.size());
  for (std::size_t best = 0; best < anchors.size(); ++best) {
    if (taken[best]) continue;
    Detection sum = anchors[best], face;
    double votes = 1;
    for (std::size_t i = best + 1; i < anchors.size(); ++i) {
      if (taken[i] || !overlap(anchors[best], anchors[i])) continue;
      taken[i] = true;
      const double vote = std::pow(anchors[i].score / sum.score, kVotePower);
      add_shape(sum, anchors[i], vote);
      votes += vote;
    }
    add_shape(face, sum, 1 / votes);
    face.score = sum.score;
    faces.push_back(face);
  }
  return faces;
}

// YuNet's landmarks lack as much roll as they show.
void double_roll(Landmarks& landmarks) {
  const Point middle = std::accumulate(landmarks.begin(), landmarks.end(), Point{}) / 5.0;
  const Point missed = turn(roll_of(landmarks));
  for (Point& landmark : landmarks) landmark = middle + (landmark - middle) * missed;
}

}  // namespace

Detections decode_anchors(Decoder decoder, const std::vector<Level>& levels, std::size_t width) {
  Detections anchors;
  for (const Level& level : levels) {
    for (std::size_t row = 0; row < level.rows; ++row) {
      const float squared = level.scores[row] * (level.objectness ? level.objectness[row] : 1);
      if (!(squared > kLowestSquaredScore)) continue;
      Detection anchor = shape_of(decoder, level, row, width);
      anchor.score = std::sqrt(squared);
      if (usable(anchor)) anchors.push_back(anchor);
    }
  }
  Detections faces = merge(std::move(anchors));
  if (decoder == Decoder::kYunet) {
    for (Detection& face : faces) double_roll(face.landmarks);
  }
  return faces;
}

}  // namespace facecov
