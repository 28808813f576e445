#include "run/observe.hpp"

#include <mutex>

#include "explain/log/log_reader.hpp"
#include "run/command/child.hpp"
#include "run/kernel/tracer.hpp"
#include "run/watch/process_watch.hpp"

namespace verbena::run {
namespace {

// Reads both of the command's streams as one log.
class OutputLog {
 public:
  OutputLog(explain::JobLog& log, const explain::LogFile& file) : log_(log), reader_(log, file) {}

  void feed(std::string_view lines) {
    const std::scoped_lock lock(mutex_);
    // To end here would end the command.
    try {
      if (!is_broken_) reader_.feed(lines);
    } catch (const std::exception&) {
      is_broken_ = true;
    }
  }

  void finish(WallTime end) {
    if (!is_broken_) reader_.finish();
    log_.files.front().written = end;
  }

 private:
  std::mutex mutex_;
  explain::JobLog& log_;
  explain::LogReader reader_;
  bool is_broken_ = false;
};

}  // namespace

Result<Observation> observe(const std::vector<std::string>& words, const explain::LogFile& output,
                            bool may_trace) {
  VERBENA_ASSIGN(auto relays, OutputRelay::for_standard_streams());
  const Result<Tracer> tracer = may_trace ? Tracer::start() : fail(Cause::not_read, "--no-trace was given");
  Observation seen{.host = output.host, .span = {.since = wall_now()}};
  OutputLog log(seen.log, output);
  ProcessWatch watch;
  Child child(std::move(relays));
  VERBENA_ASSIGN(const pid_t pid, child.start(words, [&](std::string_view lines) {
    watch.hurry();
    log.feed(lines);
  }));
  watch.start(static_cast<unsigned>(pid));
  seen.ending = child.wait();
  seen.span.until = wall_now();
  seen.sightings = watch.stop();
  seen.output = child.finish(seen.ending);
  log.finish(seen.span.until);
  seen.failed_calls = tracer.map(&Tracer::failed_calls);
  return seen;
}

}  // namespace verbena::run
