#include "cascade/detection.hpp"

#include <cmath>
#include <numeric>

namespace facecov {
namespace {

constexpr double kDegree = 3.14159265358979323846 / 180;
// ArcFace's template.
constexpr Landmarks kUprightFace{
    {{38.2946, 51.6963}, {73.5318, 51.5014}, {56.0252, 71.7366}, {41.5493, 92.3655}, {70.7299, 92.2041}}};
constexpr std::array<std::size_t, 5> kMirroredLandmarks{1, 0, 2, 4, 3};

}  // namespace

Point turn(double angle) { return {std::cos(angle * kDegree), std::sin(angle * kDegree)}; }

double roll_of(const Landmarks& landmarks) {
  const Point middle = std::accumulate(kUprightFace.begin(), kUprightFace.end(), Point{}) / 5.0;
  Point covariance;
  for (std::size_t i = 0; i < landmarks.size(); ++i) {
    covariance += landmarks[i] * std::conj(kUprightFace[i] - middle);
  }
  return std::arg(covariance) / kDegree;
}

void add_shape(Detection& sum, const Detection& face, double weight) {
  sum.centre += weight * face.centre;
  sum.width += weight * face.width;
  sum.height += weight * face.height;
  for (std::size_t i = 0; i < sum.landmarks.size(); ++i) sum.landmarks[i] += weight * face.landmarks[i];
}

Affine View::from_photo() const {
  const Point down = scale * turn(-roll), across = flip ? -down : down;
  const double middle = (side - 1) / 2.0;
  return {across.real(), -across.imag(), middle - (across * centre).real(),
          down.imag(),   down.real(),    middle - (down * centre).imag()};
}

Detection View::to_photo(const Detection& seen) const {
  const Point middle = Point(side - 1, side - 1) / 2.0, back = turn(roll) / scale;
  const auto place = [&](Point at) { return centre + back * (flip ? -std::conj(at - middle) : at - middle); };
  Detection face{seen.score, place(seen.centre), seen.width / scale, seen.height / scale, roll, {}};
  for (std::size_t i = 0; i < face.landmarks.size(); ++i) {
    face.landmarks[i] = place(seen.landmarks[flip ? kMirroredLandmarks[i] : i]);
  }
  return face;
}

}  // namespace facecov
