#pragma once

#include <atomic>
#include <initializer_list>
#include <memory>
#include <utility>
#include <vector>

namespace verbena {

// A vector whose copies share their items until one of them is edited. As with a vector, different copies
// may be used by different threads.
template <class T>
class SharedList {
 public:
  SharedList() = default;
  SharedList(std::vector<T> list) : items_(std::make_shared<std::vector<T>>(std::move(list))) {}
  SharedList(std::initializer_list<T> list) : SharedList(std::vector<T>(list)) {}

  auto begin() const { return items().begin(); }
  auto end() const { return items().end(); }
  const T* data() const { return items().data(); }
  std::size_t size() const { return items().size(); }
  const T& operator[](std::size_t index) const { return items()[index]; }

  // Do not write through the result once the list has been copied again.
  std::vector<T>& edit() {
    if (items_.use_count() == 1) {
      // Orders the edit after the reads of a thread that has just dropped its copy.
      std::atomic_thread_fence(std::memory_order_acquire);
    } else {
      items_ = std::make_shared<std::vector<T>>(items());
    }
    return *items_;
  }

 private:
  const std::vector<T>& items() const {
    static const std::vector<T> none;
    return items_ ? *items_ : none;
  }

  std::shared_ptr<std::vector<T>> items_;
};

}  // namespace verbena
