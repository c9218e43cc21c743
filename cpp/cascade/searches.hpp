// The searches of many photos, with their views gathered into batches.
#pragma once

#include <cstddef>
#include <deque>
#include <vector>

#include "cascade/cascade.hpp"

namespace facecov {

// Views for one call to the detector. There are none once every search has ended.
struct Batch {
  Size size{};
  std::vector<View> views;
  std::vector<std::size_t> photos;  // of each view
};

struct SearchOptions {
  bool aligned;             // each photo is an aligned crop
  bool trim;                // leave out the padding of large views, at the cost of more shapes
  std::size_t most_pixels;  // in a batch of more than one view
};

class Searches {
 public:
  Searches(const std::vector<Task>& tasks, SearchOptions options);

  const Batch& batch() const { return batch_; }
  // Takes what the detector found in each view of the batch, and prepares the next.
  void answer(std::vector<Detections> found);

  std::size_t size() const { return searches_.size(); }
  // Final once the batch is empty.
  const Survey& survey(std::size_t photo) const { return searches_[photo].survey; }

 private:
  struct Search {
    Task task;
    Looks looks;
    Survey survey;
  };

  void advance(std::size_t photo);
  void gather();

  SearchOptions options_;
  std::vector<Search> searches_;
  std::deque<std::size_t> waiting_;  // photos, longest waiting first
  Batch batch_;
};

}  // namespace facecov
