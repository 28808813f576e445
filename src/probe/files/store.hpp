#pragma once

#include <thread>

#include "probe/files/part.hpp"

namespace verbena::probe::files {

// A server's folder, and what its clients share. It removes abandoned parts for as long as it lives.
class Store {
 public:
  // How many entries one client may have open. Each may take a descriptor.
  class Window {
   public:
    explicit Window(Store& store);
    Window(const Window&) = delete;
    Window& operator=(const Window&) = delete;
    ~Window() { store_.free_descriptors_ += size_; }
    std::uint32_t size() const { return static_cast<std::uint32_t>(size_); }

   private:
    Store& store_;
    std::int64_t size_;
  };

  explicit Store(std::shared_ptr<Folder> top);

  const std::shared_ptr<Folder>& top() const { return top_; }
  PartsInUse& parts_in_use() { return parts_in_use_; }

 private:
  std::shared_ptr<Folder> top_;
  PartsInUse parts_in_use_;
  std::atomic<std::int64_t> free_descriptors_;
  std::jthread sweeper_;
};

}  // namespace verbena::probe::files
