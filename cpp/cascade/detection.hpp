// A face as the detector saw it, and the views of a photo that it is shown.
#pragma once

#include <algorithm>
#include <array>
#include <complex>
#include <cstddef>
#include <vector>

#include "align/similarity.hpp"

namespace facecov {

// x + yi. Pixel centres have whole coordinates, and y points down. Angles are clockwise, in degrees.
using Point = std::complex<double>;
// The eyes, the nose and the mouth's corners, the picture's left first.
using Landmarks = std::array<Point, 5>;

// Width and height are those of the face turned upright.
struct Detection {
  double score = 0;
  Point centre;
  double width = 0, height = 0, roll = 0;
  Landmarks landmarks;

  double area() const { return width * height; }
  double size() const { return std::max(width, height); }
};
using Detections = std::vector<Detection>;

inline bool within(double distance, Point one, Point other) {
  return std::norm(one - other) < distance * distance;
}

inline bool same_face(const Detection& one, const Detection& other) {
  const double small = std::min(one.size(), other.size()), large = std::max(one.size(), other.size());
  return small > 0.45 * large && within(0.35 * large, one.centre, other.centre);
}

template <class Test>
bool any_of(const Detections& detections, const Test& test) {
  return std::any_of(detections.begin(), detections.end(), test);
}

// Lowest key first. Ties keep their order.
template <class T, class Key>
void sort_by(std::vector<T>& items, const Key& key) {
  std::stable_sort(items.begin(), items.end(), [&](const T& a, const T& b) { return key(a) < key(b); });
}

// Multiplying by it turns a point about the origin.
Point turn(double angle);

// The turn that takes an upright face nearest to these landmarks.
double roll_of(const Landmarks& landmarks);

// Adds `weight` times the box and the landmarks of `face` to `sum`.
void add_shape(Detection& sum, const Detection& face, double weight);

// A square view of a photo, with `centre` in its middle and `roll` undone.
struct View {
  Point centre;
  double scale, roll;
  int side;
  bool flip = false;

  Affine from_photo() const;
  Detection to_photo(const Detection& seen) const;
};

}  // namespace facecov
