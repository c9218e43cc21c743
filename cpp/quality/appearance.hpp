// The pixel work behind a face's measures.
#pragma once

#include <cstddef>
#include <cstdint>

namespace facecov {

// Of the middle of a crop, from the brows to the mouth.
struct Texture {
  double sharpness;   // the mean absolute Laplacian over the standard deviation; NaN for a blank crop
  double brightness;  // the mean luma, from 0 to 1
};

// `pixels` are packed RGB.
Texture measure_texture(const std::uint8_t* pixels, std::size_t width, std::size_t height);

constexpr std::size_t kCropSide = 112;
constexpr std::size_t kCellColumns = 10, kCellRows = 11, kCellFeatures = 5;
constexpr std::size_t kScales = 3, kScaleFeatures = 12;
constexpr std::size_t kExposureFeatures = 8;
constexpr std::size_t kAppearanceSize =
    kExposureFeatures + kScales * kScaleFeatures + kCellColumns * kCellRows * kCellFeatures;

// Describes a crop that is aligned to the ArcFace template. In order:
//   exposure: the highlights' level, the shares of washed-out and of clipped pixels, and five quantiles of
//   luma; detail at each of three scales, by direction; tone, colour and edges of each 8-pixel cell from the
//   forehead to the chin.
// Tone and colour are relative to the face's own, so that they tell little about its skin.
void describe_appearance(const std::uint8_t* pixels, float* features);

}  // namespace facecov
