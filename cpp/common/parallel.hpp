#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <future>
#include <vector>

namespace facecov {

// Calls work(task, worker) for each task below `tasks`, on at most `threads` threads, the caller's
// among them. The first exception stops the remaining tasks and reaches the caller.
template <class Work>
void parallel_for(std::size_t tasks, std::size_t threads, const Work& work) {
  std::atomic<std::size_t> next{0};
  const auto drain = [&](std::size_t worker) {
    try {
      for (std::size_t task = next++; task < tasks; task = next++) work(task, worker);
    } catch (...) {
      next = tasks;
      throw;
    }
  };
  std::vector<std::future<void>> others;
  for (std::size_t worker = 1; worker < std::min(threads, tasks); ++worker) {
    others.push_back(std::async(std::launch::async, drain, worker));
  }
  drain(0);
  for (auto& other : others) other.get();
}

}  // namespace facecov
