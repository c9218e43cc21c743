#pragma once

#include <cstddef>

namespace facecov {

// Maps (x, y) to (xx·x + xy·y + x0, yx·x + yy·y + y0). Pixel centres have whole coordinates.
struct Affine {
  double xx, xy, x0, yx, yy, y0;
};

// The rotation, scale and shift, without reflection, that takes `from` nearest to `to` in the
// least-squares sense. Both hold `count` (x, y) points. Points that all coincide give NaN.
Affine fit_similarity(const double* from, const double* to, std::size_t count);

// Not finite where `map` is singular.
Affine inverse(const Affine& map);

}  // namespace facecov
