// Lets a search be written as if for one photo, while the detector sees the views of many in one batch.
#pragma once

#include <cstddef>
#include <vector>

#include "cascade/detection.hpp"

namespace facecov {

struct Size {
  int width, height;

  bool operator==(const Size& other) const { return width == other.width && height == other.height; }
};

// Views of one side.
struct Request {
  std::vector<View> views;
  Size used;                      // the part that holds picture, from the top left
  std::vector<Detections> found;  // in each view that the detector has seen so far, best first
};

// What one photo's search has asked of the detector. The search runs again from its start after each
// answer, which takes microseconds, so it must depend on nothing but the answers. From its first new
// request on, it sees nothing in any view, and its result is thrown away.
class Looks {
 public:
  void rewind() { next_ = 0; }

  // The faces in each view, in the photo's coordinates.
  std::vector<Detections> detect(const std::vector<View>& views, Size used) {
    if (!waiting() && next_ == requests_.size()) requests_.push_back({views, used, {}});
    const std::size_t answered = requests_.size() - waiting();
    return next_ < answered ? requests_[next_++].found : std::vector<Detections>(views.size());
  }
  std::vector<Detections> detect(const std::vector<View>& views) {
    return detect(views, {views.front().side, views.front().side});
  }

  bool waiting() const { return !requests_.empty() && latest().found.size() < latest().views.size(); }
  const Request& latest() const { return requests_.back(); }

  // Takes what the detector saw in the next view of the latest request, in that view's pixels.
  void answer(Detections seen) {
    Request& request = requests_.back();
    for (Detection& face : seen) face = request.views[request.found.size()].to_photo(face);
    request.found.push_back(std::move(seen));
  }

 private:
  std::vector<Request> requests_;
  std::size_t next_ = 0;
};

}  // namespace facecov
