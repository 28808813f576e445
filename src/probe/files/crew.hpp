#pragma once

#include <deque>
#include <functional>
#include <span>
#include <thread>
#include <vector>

#include "base/condition.hpp"
#include "base/error.hpp"

namespace verbena::probe::files {

// Threads that read, write and encrypt for the one thread that drives a connection, which alone calls here.
// Jobs begin in the order of their posting.
class Crew {
 public:
  // What is left of a job for the driving thread.
  using Sequel = std::function<Result<>()>;
  using Job = std::function<Sequel()>;

  explicit Crew(std::size_t most_threads) : most_threads_(most_threads) {}
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  // Waits for the jobs that have begun, and drops the others.
  ~Crew();

  // One for each processor that this process may use, from 2 to 16.
  static std::size_t usual_size();

  void post(Job job);
  // Runs the sequels of the jobs that have ended, and gives the first failure.
  Result<> collect();
  // Until there is something to collect.
  void wait(Duration longest);
  // Whether a job has yet to be collected.
  bool busy() const { return open_jobs_ > 0; }

 private:
  void work();
  void run_first(Condition::Lock& lock);

  std::size_t most_threads_;
  std::size_t open_jobs_ = 0;
  std::mutex mutex_;
  Condition posted_;
  Condition ended_;
  std::deque<Job> jobs_;
  std::vector<Sequel> sequels_;
  std::size_t resting_ = 0;
  bool stopping_ = false;
  std::vector<std::jthread> threads_;
};

// Two buffers of one message each, which are the calling thread's own.
std::span<std::byte> message_buffer();
std::span<std::byte> spare_buffer();

}  // namespace verbena::probe::files
