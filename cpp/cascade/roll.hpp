// Finding a candidate's true roll, and then its landmarks.
//
// A detector trained on upright faces draws nearly upright landmarks on a rolled one: YuNet's follow a
// quarter of the roll. Its score, though, peaks when the face is upright, so the roll is read from that.
#pragma once

#include <optional>

#include "cascade/looks.hpp"

namespace facecov {

struct RefinedFace {
  Detection face;
  double disagreement;  // the mean distance of each view's landmarks from the face's, in face sizes
};

// The candidate with its roll and landmarks, or nothing where finer views show no face.
std::optional<RefinedFace> estimate_roll(Looks& looks, const Detection& candidate);

// The candidate in whichever other framing shows it best, unless it scores better at another roll.
std::optional<RefinedFace> refine_again(Looks& looks, const Detection& candidate);

}  // namespace facecov
