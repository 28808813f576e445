#include "probe/files/store.hpp"

#include "probe/files/sweep.hpp"

namespace verbena::probe::files {
namespace {

constexpr std::int64_t kLeastWindow = 4;
constexpr std::int64_t kMostWindow = 4096;

}  // namespace

Store::Store(std::shared_ptr<Folder> top)
    : top_(std::move(top)),
      free_descriptors_(static_cast<std::int64_t>(claim_descriptors())),
      sweeper_(sweep_parts, top_->file()) {}

// Each takes half of what is left, so a client that is alone is fast and none goes without.
Store::Window::Window(Store& store) : store_(store) {
  std::int64_t left = store.free_descriptors_;
  do {
    size_ = std::clamp(left / 2, kLeastWindow, kMostWindow);
  } while (!store.free_descriptors_.compare_exchange_weak(left, left - size_));
}

}  // namespace verbena::probe::files
