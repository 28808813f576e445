#include "agent/history/background_writer.hpp"

#include <deque>
#include <iterator>
#include <mutex>
#include <utility>

#include "base/condition.hpp"
#include "render/metrics/writer.hpp"
#include "store/history/writer.hpp"

namespace verbena::history {
namespace {

// Of each kind: over an hour of 8 ports at the default period, in about 1 MiB.
constexpr std::size_t kMaxWaitingRecords = 4096;
constexpr std::size_t kMaxWaitingSteps = 4;

// Records that one setting of the clock dated, and the step that ended it.
struct Stretch {
  Batch batch;
  std::optional<Duration> clock_step;
};

template <class Record>
std::size_t append_bounded(std::vector<Record>& older, std::vector<Record> newer) {
  std::ranges::move(newer, std::back_inserter(older));
  const std::size_t excess = older.size() - std::min(older.size(), kMaxWaitingRecords);
  older.erase(older.begin(), older.begin() + static_cast<std::ptrdiff_t>(excess));
  return excess;
}

// Gives the number of records that were dropped.
std::size_t append_batch(Batch& older, Batch newer) {
  // Pods come and go by the thousand, and must not push an alarm out. The periods name them too.
  const auto is_of_job = [](const Event& event) { return event.kind == "job"; };
  const bool crowded = older.events.size() + newer.events.size() > kMaxWaitingRecords;
  const std::size_t of_jobs = crowded ? std::erase_if(older.events, is_of_job) : 0;
  return of_jobs + append_bounded(older.events, std::move(newer.events)) +
         append_bounded(older.periods, std::move(newer.periods));
}

}  // namespace

struct BackgroundWriter::Shared {
  void run(const std::string& path);
  void report(Writer& writer, const Result<>& written);
  void enqueue(Stretch stretch);

  Settings settings;
  Log log;
  std::string last_failure;  // the thread's own

  std::mutex mutex;
  Condition changed;
  std::deque<Stretch> waiting;  // all but the last have a step
  Health health;
  bool has_news = false;
  bool damage_suspected = false;
  bool stopping = false;
};

void BackgroundWriter::Shared::run(const std::string& path) {
  Writer writer(path);
  std::unique_lock lock(mutex);
  for (;;) {
    changed.wait(lock, [this] { return has_news || stopping; });
    if (!std::exchange(has_news, false)) break;
    Stretch stretch = std::move(waiting.front());
    waiting.pop_front();
    const bool examine = std::exchange(damage_suspected, false);
    lock.unlock();
    if (examine) writer.suspect_damage();
    const Result<> written = writer.write(stretch.batch, settings, mono_now());
    if (written && stretch.clock_step) writer.follow_clock_step(*stretch.clock_step);
    report(writer, written);
    lock.lock();
    health.writing = written.has_value();
    if (written) {
      has_news = !waiting.empty();
      continue;
    }
    ++health.failures;
    std::deque<Stretch> newer = std::exchange(waiting, {});
    enqueue(std::move(stretch));
    for (Stretch& each : newer) enqueue(std::move(each));
  }
}

void BackgroundWriter::Shared::enqueue(Stretch stretch) {
  if (waiting.empty() || (waiting.back().clock_step && waiting.size() <= kMaxWaitingSteps))
    waiting.emplace_back();
  health.dropped_records += append_batch(waiting.back().batch, std::move(stretch.batch));
  waiting.back().clock_step = stretch.clock_step;
}

void BackgroundWriter::Shared::report(Writer& writer, const Result<>& written) {
  for (const std::string& notice : writer.take_notices()) log("history: " + notice);
  const std::string failure = written ? "" : written.error().text();
  if (std::exchange(last_failure, failure) == failure) return;
  log(written ? "history: recording again" : "history: not recording, will keep trying: " + failure);
}

BackgroundWriter::BackgroundWriter(std::string path, const Settings& settings, Log log)
    : shared_(std::make_shared<Shared>()) {
  shared_->settings = settings;
  shared_->log = std::move(log);
  worker_ = Worker([shared = shared_, file = std::move(path)] { shared->run(file); });
}

BackgroundWriter::~BackgroundWriter() { stop(mono_now()); }

void BackgroundWriter::add(Batch batch, std::optional<Duration> clock_step) {
  if (batch.events.empty() && batch.periods.empty() && !clock_step) return;
  const std::scoped_lock lock(shared_->mutex);
  shared_->enqueue({std::move(batch), clock_step});
  shared_->has_news = true;
  shared_->changed.notify_all();
}

void BackgroundWriter::suspect_damage() {
  const std::scoped_lock lock(shared_->mutex);
  shared_->damage_suspected = true;
}

BackgroundWriter::Health BackgroundWriter::health() const {
  const std::scoped_lock lock(shared_->mutex);
  return shared_->health;
}

void BackgroundWriter::stop(MonoTime deadline) {
  std::unique_lock lock(shared_->mutex);
  shared_->stopping = true;
  shared_->changed.notify_all();
  lock.unlock();
  worker_.wait(deadline);
}

void add_history_metrics(MetricWriter& metrics, const BackgroundWriter::Health& health) {
  metrics.gauge("verbena_history_up", "", "1 if the latest write to the history succeeded.")
      .add({}, health.writing);
  metrics.counter("verbena_history_write_failures_total", "", "Writes to the history that failed.")
      .add({}, health.failures);
  metrics
      .counter("verbena_history_dropped_records_total", "",
               "Records lost while the history could not be written.")
      .add({}, health.dropped_records);
}

}  // namespace verbena::history
