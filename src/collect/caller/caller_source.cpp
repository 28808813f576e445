#include <fmt/core.h>

#include "base/units.hpp"
#include "collect/caller/readers.hpp"
#include "collect/source.hpp"

namespace verbena {
namespace {

// Each part has a lane of its own, so that one that hangs costs only itself.
class CallerSource : public Source {
 public:
  explicit CallerSource(const CollectOptions& options) : shared_(std::make_shared<Shared>(options)) {}

  void start(Parts parts, Lanes& lanes) override {
    if (!has(parts, Parts::caller)) return;
    started_ = true;
    for_each_part([&](const char* name, auto member, auto read) {
      const auto work = [shared = shared_, member, read]() -> Result<> {
        shared->store(member, read(shared->options));
        return {};
      };
      lanes.submit({.lane = name, .source = name, .timeout = shared_->options.timeout, .work = work});
    });
  }

  void fill(Snapshot& snapshot, const Lanes& lanes) override {
    if (!started_) return;
    snapshot.caller = shared_->latest.get();
    for_each_part([&](const char* name, auto member, auto /*read*/) {
      if (!lanes.stuck(name, "")) return;
      const auto marked = std::make_shared<Caller>(*snapshot.caller);
      (*marked).*member = Error{
          Cause::timed_out, fmt::format("no answer within {}", format_duration(shared_->options.timeout))};
      snapshot.caller = marked;
    });
  }

 private:
  struct Shared {
    explicit Shared(CollectOptions with) : options(std::move(with)) {
      latest.set(std::make_shared<Caller>());
    }

    template <class T>
    void store(Reading<T> Caller::* member, Result<T> value) {
      const std::scoped_lock lock(mutex);
      const auto next = std::make_shared<Caller>(*latest.get());
      (*next).*member = std::move(value);
      latest.set(next);
    }

    const CollectOptions options;
    std::mutex mutex;
    Latest<Caller> latest;
  };

  template <class Visit>
  static void for_each_part(const Visit& visit) {
    visit("caller", &Caller::process, caller::read_process);
    visit("launchers", &Caller::launchers, caller::read_launchers);
    visit("device_nodes", &Caller::device_nodes, [](const CollectOptions& options) {
      return caller::as_caller(options, [&options] { return caller::read_device_nodes(options); });
    });
    visit("providers", &Caller::verbs_devices, caller::read_verbs_devices);
    visit("routing", &Caller::network, caller::read_network);
    visit("qos", &Caller::qos, caller::read_qos);
    visit("gpus", &Caller::gpu, caller::read_gpu_setup);
  }

  std::shared_ptr<Shared> shared_;
  bool started_ = false;
};

}  // namespace

std::unique_ptr<Source> make_caller_source(const CollectOptions& options) {
  return std::make_unique<CallerSource>(options);
}

}  // namespace verbena
