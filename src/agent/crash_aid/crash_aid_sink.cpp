#include <map>
#include <mutex>
#include <utility>

#include "agent/crash_aid/boot_folder.hpp"
#include "agent/sink.hpp"
#include "base/condition.hpp"
#include "base/worker.hpp"
#include "config/config.hpp"

namespace verbena {
namespace {

// Writes on a thread of its own. A snapshot that waits is replaced by a newer one.
class CrashAidWriter {
 public:
  explicit CrashAidWriter(const SinkContext& context)
      : root_(context.collect.root),
        state_folder_(context.config.agent.state_dir),
        boots_(context.config.crash_aid.boots),
        log_(context.log) {}

  void offer(std::shared_ptr<const Snapshot> snapshot) {
    const std::scoped_lock lock(mutex_);
    waiting_ = std::move(snapshot);
    changed_.notify_one();
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    closed_ = true;
    changed_.notify_one();
  }

  void run() {
    while (const auto snapshot = next()) write(*snapshot);
  }

 private:
  std::shared_ptr<const Snapshot> next() {
    std::unique_lock lock(mutex_);
    changed_.wait(lock, [this] { return closed_ || waiting_; });
    return std::exchange(waiting_, nullptr);
  }

  void write(const Snapshot& snapshot) {
    if (!folder_) folder_ = BootFolder::open(root_, state_folder_, boots_);
    if (!folder_) {
      report("anything", fail(folder_.error()));
      return;
    }
    const auto saved = folder_->save(snapshot);
    report("the snapshot", saved);
    report("kallsyms", folder_->refresh_kallsyms());
    report("BTF", folder_->refresh_btf());
    // The folder may have been removed.
    if (!saved) folder_ = fail(saved.error());
  }

  // A failure that goes on is logged once.
  void report(const std::string& what, const Result<>& result) {
    const std::string message = result ? "" : result.error().text();
    if (std::exchange(last_errors_[what], message) == message || result) return;
    log_("cannot keep " + what + " for after a crash: " + message);
  }

  Root root_;
  std::string state_folder_;
  unsigned boots_;
  Log log_;
  Result<BootFolder> folder_ = fail(Error{});
  std::map<std::string, std::string> last_errors_;

  std::mutex mutex_;
  Condition changed_;
  std::shared_ptr<const Snapshot> waiting_;
  bool closed_ = false;
};

class CrashAidSink : public Sink {
 public:
  explicit CrashAidSink(const SinkContext& context)
      : interval_(context.config.crash_aid.interval),
        writer_(std::make_shared<CrashAidWriter>(context)),
        worker_([writer = writer_] { writer->run(); }) {}
  ~CrashAidSink() override { writer_->close(); }
  CrashAidSink(const CrashAidSink&) = delete;
  CrashAidSink& operator=(const CrashAidSink&) = delete;

  std::vector<Need> needs() const override { return {{Parts::rds, interval_}}; }

  void update(const Round& round) override {
    unsaved_ = round.snapshot;
    if (round.snapshot->monotonic < due_) return;
    // A first round may come before the resources have been read.
    if (round.snapshot->resources) due_ = round.snapshot->monotonic + interval_;
    writer_->offer(std::exchange(unsaved_, nullptr));
  }

  void stop(MonoTime deadline) override {
    if (unsaved_) writer_->offer(unsaved_);
    writer_->close();
    worker_.wait(deadline);
  }

 private:
  Duration interval_;
  MonoTime due_;
  std::shared_ptr<const Snapshot> unsaved_;
  std::shared_ptr<CrashAidWriter> writer_;
  Worker worker_;
};

}  // namespace

Result<std::unique_ptr<Sink>> make_crash_aid_sink(const SinkContext& context) {
  if (!context.config.crash_aid.enabled || context.config.agent.state_dir.empty()) return nullptr;
  return std::make_unique<CrashAidSink>(context);
}

}  // namespace verbena
