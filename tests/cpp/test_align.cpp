#include <cmath>
#include <cstdint>

#include "align/warp.hpp"
#include "check.hpp"

namespace facecov {
namespace {

using Bytes = std::vector<std::uint8_t>;

constexpr std::ptrdiff_t kWidth = 157, kHeight = 90;
constexpr double kRounding = 0.52;  // to a whole level, from float32 coordinates

Affine similarity(double scale, double angle, double x, double y) {
  const double c = scale * std::cos(angle), s = scale * std::sin(angle);
  return {c, -s, x, s, c, y};
}

double pixel(const ImageView& image, std::ptrdiff_t x, std::ptrdiff_t y, int channel) {
  if (x < 0 || y < 0 || x >= image.width || y >= image.height) return 0;
  return image.origin[y * image.row_stride + x * image.pixel_stride + channel * image.channel_stride];
}

double bilinear(const ImageView& image, const Affine& map, double x, double y, int channel) {
  const double u = map.xx * x + map.xy * y + map.x0, v = map.yx * x + map.yy * y + map.y0;
  double sum = 0;
  for (const double column : {std::floor(u), std::floor(u) + 1}) {
    for (const double row : {std::floor(v), std::floor(v) + 1}) {
      sum += (1 - std::abs(u - column)) * (1 - std::abs(v - row)) *
             pixel(image, std::lround(column), std::lround(row), channel);
    }
  }
  return sum;
}

// The warp by the inverse of `to_image` must lie within `tolerance` of expected(x, y, channel).
template <class Expected>
void check_warp(const ImageView& image, const Affine& to_image, std::size_t width, std::size_t height,
                double tolerance, const Expected& expected) {
  Bytes drawn(3 * width * height), flipped(drawn.size());
  const Canvas canvas{drawn.data(), width, height};
  warp(image, inverse(to_image), canvas);
  mirror(canvas, flipped.data());
  for (std::size_t at = 0; at < drawn.size(); ++at) {
    const std::size_t x = at / 3 % width, y = at / 3 / width;
    const double wanted = expected(static_cast<double>(x), static_cast<double>(y), static_cast<int>(at % 3));
    CHECK(std::abs(drawn[at] - wanted) <= tolerance);
    CHECK(flipped[3 * (y * width + width - 1 - x) + at % 3] == drawn[at]);
  }
}

void warps_agree_with_sampling(const ImageView& image) {
  for (const std::size_t width : {1u, 7u, 112u, 131u}) {
    const Affine near =
        similarity(uniform(0.4, 1.4), uniform(-3, 3), uniform(0, kWidth), uniform(0, kHeight));
    check_warp(image, near, width, 20, kRounding,
               [&](double x, double y, int channel) { return bilinear(image, near, x, y, channel); });

    const Affine far = similarity(uniform(1.6, 2.9), uniform(-0.5, 0.5), -5, -5);
    check_warp(image, far, width, 20, kRounding, [&](double x, double y, int channel) {
      double sum = 0;
      for (const double dx : {-0.25, 0.25}) {
        for (const double dy : {-0.25, 0.25}) sum += bilinear(image, far, x + dx, y + dy, channel);
      }
      return sum / 4;
    });
  }
  // Shrinking by a whole factor gives the mean of each block, rounded twice.
  constexpr int kBlock = 8;
  const Affine blocks = similarity(kBlock, 0, (kBlock - 1) / 2.0, (kBlock - 1) / 2.0);
  check_warp(image, blocks, 21, 13, 2 * kRounding, [&](double x, double y, int channel) {
    double sum = 0;
    for (int i = 0; i < kBlock * kBlock; ++i) {
      sum +=
          pixel(image, std::lround(x) * kBlock + i % kBlock, std::lround(y) * kBlock + i / kBlock, channel);
    }
    return sum / (kBlock * kBlock);
  });
}

void fit_recovers_a_similarity() {
  const Affine truth = similarity(uniform(0.1, 5), uniform(-3, 3), uniform(-99, 99), uniform(-99, 99));
  const auto from = random_values<double>(10, 0, 200);
  std::vector<double> to;
  for (std::size_t i = 0; i < from.size(); i += 2) {
    to.push_back(truth.xx * from[i] + truth.xy * from[i + 1] + truth.x0);
    to.push_back(truth.yx * from[i] + truth.yy * from[i + 1] + truth.y0);
  }
  const Affine fit = fit_similarity(from.data(), to.data(), 5);
  for (const auto entry : {&Affine::xx, &Affine::xy, &Affine::x0, &Affine::yx, &Affine::yy, &Affine::y0}) {
    CHECK(std::abs(fit.*entry - truth.*entry) < 1e-9);
  }
  const std::vector<double> coinciding(10, 0.1);
  CHECK(std::isnan(fit_similarity(coinciding.data(), to.data(), 5).xx));
}

}  // namespace

void test_align() {
  const auto bytes = random_values<std::uint8_t>(3 * kWidth * kHeight, 0, 256);
  warps_agree_with_sampling({bytes.data(), kWidth, kHeight, 3 * kWidth, 3, 1});
  warps_agree_with_sampling({&bytes.back(), kWidth, kHeight, -3 * kWidth, -3, -1});
  fit_recovers_a_similarity();
}

}  // namespace facecov
