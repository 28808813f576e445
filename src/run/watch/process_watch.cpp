#include "run/watch/process_watch.hpp"

#include <algorithm>
#include <ctime>
#include <thread>
#include <utility>

#include "base/condition.hpp"
#include "run/watch/process_sampler.hpp"

namespace verbena::run {
namespace {

Duration thread_cpu_time() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace

struct ProcessWatch::Shared {
  void sample_until_stopped(unsigned pid) {
    using namespace std::chrono_literals;
    ProcessSampler sampler(Root(), pid);
    const MonoTime start = mono_now();
    while (true) {
      const Duration cpu_before = thread_cpu_time();
      sampler.sample();
      Sightings copy = sampler.sightings();
      const Duration cost = thread_cpu_time() - cpu_before;
      const MonoTime now = mono_now();
      // A fifth of a core at most while the command starts, then a hundredth; and a thousandth once it uses
      // RDMA.
      const int rest = copy.used_rdma ? 1000 : now - start < 10s ? 4 : 100;
      const Duration usual = std::clamp<Duration>((now - start) / 4, 2ms, 1s);
      Condition::Lock lock(mutex);
      latest = std::move(copy);
      changed.wait_until(lock, now + rest * cost, [this] { return stopped; });
      changed.wait_until(lock, now + usual, [this] { return stopped || hurried; });
      if (stopped) return;
      hurried = false;
    }
  }

  std::mutex mutex;
  Condition changed;
  Sightings latest;
  bool hurried = false;
  bool stopped = false;
};

ProcessWatch::ProcessWatch() : shared_(std::make_shared<Shared>()) {}

void ProcessWatch::start(unsigned pid) {
  pid_ = pid;
  std::thread([shared = shared_, pid] { shared->sample_until_stopped(pid); }).detach();
}

void ProcessWatch::hurry() const {
  const std::scoped_lock lock(shared_->mutex);
  if (!std::exchange(shared_->hurried, true)) shared_->changed.notify_one();
}

Sightings ProcessWatch::stop() {
  Condition::Lock lock(shared_->mutex);
  shared_->stopped = true;
  shared_->changed.notify_one();
  Sightings sightings = shared_->latest;
  lock.unlock();
  note_limits(Root(), pid_, sightings);
  return sightings;
}

}  // namespace verbena::run
