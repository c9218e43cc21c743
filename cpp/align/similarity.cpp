#include "align/similarity.hpp"

#include <complex>

namespace facecov {
namespace {

using Point = std::complex<double>;

Point point(const double* points, std::size_t i) { return {points[2 * i], points[2 * i + 1]}; }

Point centroid(const double* points, std::size_t count) {
  // Summed about the first point, so that coinciding points have exactly no spread.
  Point sum;
  for (std::size_t i = 0; i < count; ++i) sum += point(points, i) - point(points, 0);
  return count == 0 ? sum : point(points, 0) + sum / static_cast<double>(count);
}

}  // namespace

// In the complex plane a similarity is z -> gain·z + shift, which is linear and cannot reflect.
Affine fit_similarity(const double* from, const double* to, std::size_t count) {
  const Point from_centre = centroid(from, count), to_centre = centroid(to, count);
  Point covariance;
  double spread = 0;
  for (std::size_t i = 0; i < count; ++i) {
    const Point offset = point(from, i) - from_centre;
    covariance += std::conj(offset) * (point(to, i) - to_centre);
    spread += std::norm(offset);
  }
  const Point gain = covariance / spread, shift = to_centre - gain * from_centre;
  return {gain.real(), -gain.imag(), shift.real(), gain.imag(), gain.real(), shift.imag()};
}

Affine inverse(const Affine& map) {
  const double determinant = map.xx * map.yy - map.xy * map.yx;
  const double xx = map.yy / determinant, xy = -map.xy / determinant;
  const double yx = -map.yx / determinant, yy = map.xx / determinant;
  return {xx, xy, -(xx * map.x0 + xy * map.y0), yx, yy, -(yx * map.x0 + yy * map.y0)};
}

}  // namespace facecov
