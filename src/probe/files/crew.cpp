#include "probe/files/crew.hpp"

#include <sched.h>

#include "probe/files/messages.hpp"

namespace verbena::probe::files {
namespace {

struct alignas(4096) ThreadBuffers {
  std::array<std::byte, kMessageBytes> message;
  std::array<std::byte, kMessageBytes> spare;
};

ThreadBuffers& thread_buffers() {
  thread_local const auto buffers = std::make_unique_for_overwrite<ThreadBuffers>();
  return *buffers;
}

}  // namespace

std::span<std::byte> message_buffer() { return thread_buffers().message; }
std::span<std::byte> spare_buffer() { return thread_buffers().spare; }

std::size_t Crew::usual_size() {
  constexpr int kMost = 16;
  cpu_set_t allowed;
  return std::clamp(sched_getaffinity(0, sizeof allowed, &allowed) == 0 ? CPU_COUNT(&allowed) : kMost, 2,
                    kMost);
}

Crew::~Crew() {
  {
    const std::lock_guard lock(mutex_);
    stopping_ = true;
  }
  posted_.notify_all();
  threads_.clear();
}

void Crew::post(Job job) {
  Condition::Lock lock(mutex_);
  jobs_.push_back(std::move(job));
  ++open_jobs_;
  if (jobs_.size() > resting_ && threads_.size() < most_threads_) {
    try {
      threads_.emplace_back(&Crew::work, this);
    } catch (const std::system_error&) {
      // Login nodes limit threads. Those that did start do all of the work, or else the caller does.
      most_threads_ = threads_.size();
    }
  }
  if (threads_.empty()) return run_first(lock);
  lock.unlock();
  posted_.notify_one();
}

void Crew::work() {
  for (Condition::Lock lock(mutex_);;) {
    ++resting_;
    posted_.wait(lock, [this] { return stopping_ || !jobs_.empty(); });
    --resting_;
    if (stopping_) return;
    run_first(lock);
  }
}

void Crew::run_first(Condition::Lock& lock) {
  Job job = std::move(jobs_.front());
  jobs_.pop_front();
  lock.unlock();
  Sequel sequel;
  try {
    sequel = std::exchange(job, nullptr)();
  } catch (const std::exception& error) {
    sequel = [why = std::string(error.what())]() -> Result<> { return fail(Cause::failed, why); };
  }
  lock.lock();
  sequels_.push_back(std::move(sequel));
  lock.unlock();
  ended_.notify_one();
  lock.lock();
}

Result<> Crew::collect() {
  Condition::Lock lock(mutex_);
  const std::vector<Sequel> sequels = std::exchange(sequels_, {});
  lock.unlock();
  open_jobs_ -= sequels.size();
  Result<> first;
  for (const Sequel& sequel : sequels) {
    if (Result<> result = sequel(); first) first = std::move(result);
  }
  return first;
}

void Crew::wait(Duration longest) {
  Condition::Lock lock(mutex_);
  ended_.wait_for(lock, longest, [this] { return !sequels_.empty(); });
}

}  // namespace verbena::probe::files
