#include "quality/appearance.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstdlib>
#include <limits>
#include <vector>

namespace facecov {
namespace {

constexpr int kSide = kCropSide;

// Right and bottom are excluded.
struct Region {
  int left, top, right, bottom;

  constexpr int area() const { return (right - left) * (bottom - top); }
  constexpr Region over(int factor) const {
    return {left / factor, top / factor, right / factor, bottom / factor};
  }
};

constexpr Region kFace{28, 36, 84, 100};  // brows to mouth, clear of the background
constexpr int kCell = 8, kGridLeft = 16, kGridTop = 24;
constexpr int kWashedOut = 235, kClipped = 250;

template <int Side>
struct Gray {
  std::array<std::int16_t, Side * Side> values;

  int at(int x, int y) const { return values.data()[y * Side + x]; }
  void set(int x, int y, int value) { values.data()[y * Side + x] = static_cast<std::int16_t>(value); }

  Gray<Side / 2> halved() const {
    Gray<Side / 2> half;
    for (int y = 0; y < Side; y += 2) {
      for (int x = 0; x < Side; x += 2) {
        half.set(x / 2, y / 2, (at(x, y) + at(x + 1, y) + at(x, y + 1) + at(x + 1, y + 1) + 2) / 4);
      }
    }
    return half;
  }
};

const std::uint8_t* pixel_at(const std::uint8_t* pixels, int x, int y) {
  return pixels + 3 * (y * kSide + x);
}

float ratio(int count, int total) { return static_cast<float>(count) / static_cast<float>(total); }

using Histogram = std::array<int, 256>;

// Of the face's pixels, from 0 to 1.
float quantile(const Histogram& counts, int percent) {
  int level = 0;
  for (int below = counts[0]; 100 * below < percent * kFace.area();) below += counts.data()[++level];
  return ratio(level, 255);
}

float share_from(const Histogram& counts, int level) {
  int count = 0;
  for (; level < 256; ++level) count += counts.data()[level];
  return ratio(count, kFace.area());
}

float* describe_exposure(const std::uint8_t* pixels, const Gray<kSide>& gray, float* out) {
  Histogram luma{}, strongest{};
  for (int y = kFace.top; y < kFace.bottom; ++y) {
    for (int x = kFace.left; x < kFace.right; ++x) {
      const std::uint8_t* rgb = pixel_at(pixels, x, y);
      ++luma.data()[gray.at(x, y)];
      ++strongest[std::max({rgb[0], rgb[1], rgb[2]})];
    }
  }
  *out++ = quantile(strongest, 99);
  *out++ = share_from(luma, kWashedOut);
  *out++ = share_from(strongest, kClipped);
  for (const int percent : {2, 25, 50, 75, 98}) *out++ = quantile(luma, percent);
  return out;
}

// The sums of a structure tensor. Its smaller eigenvalue is what shake leaves, at whatever angle.
struct Tensor {
  float xx = 0, xy = 0, yy = 0;

  std::array<float, 2> root_eigenvalues() const {
    const float mean = (xx + yy) / 2, spread = std::hypot((xx - yy) / 2, xy);
    return {std::sqrt(std::max(0.0f, mean - spread)), std::sqrt(mean + spread)};
  }
};

template <int Side>
Tensor gradient_tensor(const Gray<Side>& gray, const Region& region) {
  Tensor mean;
  for (int y = region.top; y < region.bottom; ++y) {
    int xx = 0, xy = 0, yy = 0;  // a row's sums fit in an int
    for (int x = region.left; x < region.right; ++x) {
      const auto dx = static_cast<std::int16_t>(gray.at(x + 1, y) - gray.at(x - 1, y));
      const auto dy = static_cast<std::int16_t>(gray.at(x, y + 1) - gray.at(x, y - 1));
      xx += dx * dx, xy += dx * dy, yy += dy * dy;
    }
    mean.xx += ratio(xx, region.area()), mean.xy += ratio(xy, region.area()),
        mean.yy += ratio(yy, region.area());
  }
  return mean;
}

// The mean and the root mean square of the second difference along (dx, dy). Noise brings the two together.
template <int Side>
std::array<float, 2> curvature(const Gray<Side>& gray, const Region& region, int dx, int dy) {
  int absolute = 0;
  float squared = 0;
  for (int y = region.top; y < region.bottom; ++y) {
    int row_squared = 0;
    for (int x = region.left; x < region.right; ++x) {
      const auto bend =
          static_cast<std::int16_t>(gray.at(x + dx, y + dy) + gray.at(x - dx, y - dy) - 2 * gray.at(x, y));
      absolute += std::abs(bend), row_squared += bend * bend;
    }
    squared += ratio(row_squared, region.area());
  }
  return {ratio(absolute, region.area()), std::sqrt(squared)};
}

template <int Side>
float* describe_detail(const Gray<Side>& gray, float* out) {
  constexpr Region region = kFace.over(kSide / Side);
  Gray<Side> laplacian;
  for (int y = region.top - 1; y <= region.bottom; ++y) {
    for (int x = region.left - 1; x <= region.right; ++x) {
      const int around = gray.at(x - 1, y) + gray.at(x + 1, y) + gray.at(x, y - 1) + gray.at(x, y + 1);
      laplacian.set(x, y, around - 4 * gray.at(x, y));
    }
  }
  for (const auto& pair :
       {gradient_tensor(gray, region).root_eigenvalues(),
        gradient_tensor(laplacian, region).root_eigenvalues(), curvature(gray, region, 1, 0),
        curvature(gray, region, 0, 1), curvature(gray, region, 1, 1), curvature(gray, region, 1, -1)}) {
    for (const float value : pair) *out++ = std::log(value + 0.2f);
  }
  return out;
}

struct Cell {
  float tone, warmth, greenness, across, down;
};

Cell describe_cell(const std::uint8_t* pixels, const Gray<kSide / 2>& half, int left, int top) {
  std::array<int, 3 * kCell> columns{};
  for (int y = top; y < top + kCell; ++y) {
    for (std::size_t i = 0; i < columns.size(); ++i) columns[i] += pixel_at(pixels, left, y)[i];
  }
  int red = 0, green = 0, blue = 0, across = 0, down = 0;
  for (std::size_t i = 0; i < columns.size(); i += 3)
    red += columns[i], green += columns[i + 1], blue += columns[i + 2];
  for (int y = top / 2; y < (top + kCell) / 2; ++y) {
    for (int x = left / 2; x < (left + kCell) / 2; ++x) {
      across += std::abs(half.at(x, y) - half.at(x - 1, y));
      down += std::abs(half.at(x, y) - half.at(x, y - 1));
    }
  }
  const int light = red + green + blue + 24 * kCell * kCell;  // the offset keeps noise in shadows small
  return {std::log(ratio(light, 3 * kCell * kCell)), ratio(red - blue, light),
          ratio(2 * green - red - blue, light), std::sqrt(ratio(across, light)),
          std::sqrt(ratio(down, light))};
}

void describe_cells(const std::uint8_t* pixels, const Gray<kSide / 2>& half, float* out) {
  std::array<Cell, kCellRows * kCellColumns> cells;
  Cell mean{};
  constexpr int columns = kCellColumns, margin = 2;
  constexpr float weight = 1.0f / ((columns - 2 * margin) * (kCellRows - 1));
  for (int i = 0; i < static_cast<int>(cells.size()); ++i) {
    const int column = i % columns, row = i / columns;
    const Cell cell = describe_cell(pixels, half, kGridLeft + kCell * column, kGridTop + kCell * row);
    cells.data()[i] = cell;
    if (margin <= column && column < columns - margin && row + 1 < static_cast<int>(kCellRows)) {
      mean.tone += weight * cell.tone, mean.warmth += weight * cell.warmth;
      mean.greenness += weight * cell.greenness;
    }
  }
  for (const Cell& cell : cells) {
    for (const float value : {cell.tone - mean.tone, cell.warmth - mean.warmth,
                              cell.greenness - mean.greenness, cell.across, cell.down}) {
      *out++ = value;
    }
  }
}

}  // namespace

Texture measure_texture(const std::uint8_t* pixels, std::size_t width, std::size_t height) {
  const std::size_t top = height * 3 / 8, rows = height * 7 / 8 - top;
  const std::size_t left = width / 4, columns = width * 3 / 4 - left;
  std::vector<std::int32_t> gray(rows * columns);  // in thousandths of a level, so that sums are exact
  std::int64_t sum = 0, bends = 0;
  double squares = 0;
  for (std::size_t y = 0; y < rows; ++y) {
    const std::uint8_t* rgb = pixels + 3 * ((top + y) * width + left);
    std::int64_t row_squares = 0;
    for (std::size_t x = 0; x < columns; ++x, rgb += 3) {
      const std::int32_t luma = gray[y * columns + x] = 299 * rgb[0] + 587 * rgb[1] + 114 * rgb[2];
      sum += luma, row_squares += std::int64_t{luma} * luma;
    }
    squares += static_cast<double>(row_squares);
  }
  std::size_t inner = 0;
  for (std::size_t y = 1; y + 1 < rows; ++y) {
    for (std::size_t i = y * columns + 1; i + 1 < (y + 1) * columns; ++i, ++inner) {
      bends += std::abs(gray[i - 1] + gray[i + 1] + gray[i - columns] + gray[i + columns] - 4 * gray[i]);
    }
  }
  const auto count = static_cast<double>(gray.size());
  const double mean = static_cast<double>(sum) / count;
  const double contrast = std::sqrt(std::max(0.0, squares / count - mean * mean));
  const double detail = static_cast<double>(bends) / static_cast<double>(inner);
  const bool blank = !(contrast > 500);
  return {blank ? std::numeric_limits<double>::quiet_NaN() : detail / contrast, mean / 255000};
}

void describe_appearance(const std::uint8_t* pixels, float* features) {
  Gray<kSide> gray;
  for (std::size_t i = 0; i < gray.values.size(); ++i) {
    const std::uint8_t* rgb = pixels + 3 * i;
    gray.values[i] = static_cast<std::int16_t>((77 * rgb[0] + 150 * rgb[1] + 29 * rgb[2] + 128) >> 8);
  }
  const auto half = gray.halved();
  features = describe_exposure(pixels, gray, features);
  features = describe_detail(gray, features);
  features = describe_detail(half, features);
  features = describe_detail(half.halved(), features);
  describe_cells(pixels, half, features);
}

}  // namespace facecov
