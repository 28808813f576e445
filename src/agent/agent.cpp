#include "agent/agent.hpp"

#include <algorithm>
#include <mutex>

#include "agent/background_log.hpp"
#include "agent/monitor.hpp"
#include "base/condition.hpp"
#include "os/resident_code.hpp"

namespace verbena {
namespace {

// A round waits this long for slow reads before it goes out without them.
constexpr Duration kPatience = std::chrono::milliseconds(250);
// At the start there are no earlier readings to stand in for them.
constexpr Duration kFirstPatience = std::chrono::seconds(2);
// While reads go on, what has come in is published this often.
constexpr Duration kInterimRounds = std::chrono::seconds(1);
// The collector's wait cannot be interrupted, so this is how late an order may be seen.
constexpr Duration kOrderLatency = std::chrono::milliseconds(100);

}  // namespace

class Agent::Loop {
 public:
  Loop(LoadSetup load, Log destination)
      : log(BackgroundLog::start(std::move(destination))),
        monitor(std::move(load), [to = log](std::string_view line) { to->write(line); }) {}

  void run() {
    // By then the server and the history have started too, on threads of their own.
    std::optional<MonoTime> started_by = mono_now() + std::chrono::seconds(2);
    for (;;) {
      sample();
      if (started_by && mono_now() >= *started_by) {
        release_resident_code();
        started_by.reset();
      }
      std::unique_lock lock(mutex_);
      ordered_.wait_until(lock, monitor.next_reads(), [this] { return reload_ || stop_by_; });
      const std::optional<MonoTime> stop_by = stop_by_;
      const bool reload = std::exchange(reload_, false);
      lock.unlock();
      if (stop_by) return monitor.stop(*stop_by);
      if (reload) monitor.reload();
    }
  }

  void order(bool reload, std::optional<MonoTime> stop_by) {
    const std::scoped_lock lock(mutex_);
    reload_ = reload;
    stop_by_ = stop_by;
    ordered_.notify_all();
  }

  const std::shared_ptr<BackgroundLog> log;
  Monitor monitor;

 private:
  // Publishes at least once, and returns when the reads are done or the next are due.
  void sample() {
    const MonoTime start = mono_now();
    monitor.start_reads(start);
    MonoTime until =
        monitor.is_warming_up() ? start + kFirstPatience : std::min(start + kPatience, monitor.next_reads());
    for (;;) {
      const bool done = wait_for_reads(until);
      if (has_orders() && monitor.is_warming_up() && !done) return;
      monitor.publish();
      if (done || has_orders() || mono_now() >= monitor.next_reads()) return;
      until = std::min(mono_now() + kInterimRounds, monitor.next_reads());
    }
  }

  bool wait_for_reads(MonoTime until) {
    while (!monitor.wait_for_reads(std::min(until, mono_now() + kOrderLatency))) {
      if (mono_now() >= until || has_orders()) return false;
    }
    return true;
  }

  bool has_orders() {
    const std::scoped_lock lock(mutex_);
    return reload_ || stop_by_;
  }

  std::mutex mutex_;
  Condition ordered_;
  bool reload_ = false;
  std::optional<MonoTime> stop_by_;
};

Result<Agent> Agent::start(LoadSetup load, Log log) {
  auto loop = std::make_shared<Loop>(std::move(load), std::move(log));
  if (const Result<> configured = loop->monitor.configure(); !configured) {
    loop->log->close(mono_now() + std::chrono::seconds(1));
    return fail(configured.error());
  }
  return Agent(loop, Worker([loop] { loop->run(); }));
}

void Agent::reload() { loop_->order(true, std::nullopt); }

void Agent::stop(MonoTime deadline) {
  // The parts get a little less, so that those that use all of their time do not cut the others short.
  loop_->order(false, deadline - std::chrono::milliseconds(200));
  worker_.wait(deadline);
  loop_->log->close(deadline);
}

}  // namespace verbena
