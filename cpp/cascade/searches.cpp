#include "cascade/searches.hpp"

namespace facecov {

Searches::Searches(const std::vector<Task>& tasks, SearchOptions options) : options_(options) {
  for (const Task& task : tasks) {
    searches_.push_back({task, {}, {Verdict::kNoFace}});
    advance(searches_.size() - 1);
  }
  gather();
}

void Searches::answer(std::vector<Detections> found) {
  for (std::size_t i = 0; i < batch_.photos.size(); ++i) {
    const std::size_t photo = batch_.photos[i];
    searches_[photo].looks.answer(std::move(found.at(i)));
    if (searches_[photo].looks.waiting()) continue;
    waiting_.erase(std::find(waiting_.begin(), waiting_.end(), photo));
    advance(photo);
  }
  gather();
}

void Searches::advance(std::size_t photo) {
  auto& [task, looks, survey] = searches_[photo];
  looks.rewind();
  survey = options_.aligned ? survey_crop(looks, task) : survey_photo(looks, task);
  if (looks.waiting()) waiting_.push_back(photo);
}

void Searches::gather() {
  batch_ = {};
  for (const std::size_t photo : waiting_) {
    const Request& request = searches_[photo].looks.latest();
    const int side = request.views.front().side;
    const Size size = options_.trim ? request.used : Size{side, side};
    if (batch_.views.empty()) batch_.size = size;
    if (!(size == batch_.size)) continue;
    const auto pixels = static_cast<std::size_t>(size.width * size.height);
    const std::size_t room = std::max<std::size_t>(1, options_.most_pixels / pixels) - batch_.views.size();
    // A request's views are drawn together, so where it is split must not depend on other photos.
    if (!batch_.views.empty() && request.views.size() > room) continue;
    const std::size_t first = request.found.size();
    for (std::size_t i = first; i < std::min(first + room, request.views.size()); ++i) {
      batch_.views.push_back(request.views[i]);
      batch_.photos.push_back(photo);
    }
  }
}

}  // namespace facecov
