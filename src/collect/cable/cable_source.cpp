// What the node as a whole knows of its cables: lldpd's neighbours, and the kernel's log.
#include "collect/cable/kernel_log.hpp"
#include "collect/cable/lldp.hpp"
#include "collect/source.hpp"

namespace verbena {
namespace {

using KernelEvents = Reading<std::vector<KernelEvent>>;

class CableSource final : public Source {
 public:
  explicit CableSource(const CollectOptions& options) : shared_(std::make_shared<Shared>(options)) {}

  void start(Parts parts, Lanes& lanes) override {
    if (!has(parts, Parts::cables)) return;
    const Duration timeout = shared_->options.timeout;
    lanes.submit(
        {"kernel_log", "kernel_log", "", timeout, [shared = shared_] { return shared->read_log(); }});
    if (shared_->options.use_kernel)
      lanes.submit({"lldpd", "lldpd", "", timeout, [shared = shared_] { return shared->read_lldpd(); }});
  }

  void fill(Snapshot& snapshot, const Lanes& lanes) override {
    const Duration timeout = shared_->options.timeout;
    snapshot.kernel_log =
        unless_stuck(shared_->events, lanes.stuck("kernel_log", ""), timeout, "the kernel's log");
    snapshot.lldp = unless_stuck(shared_->neighbours, lanes.stuck("lldpd", ""), timeout, "lldpd");
  }

 private:
  struct Shared {
    explicit Shared(CollectOptions with) : options(std::move(with)) {}

    // A container has the running kernel's log in its own /dev.
    Result<> read_log() {
      const bool is_own = options.use_kernel && !options.root.exists("/dev/kmsg");
      const auto outcome = log.read(is_own ? Root() : options.root);
      events.set(outcome ? std::make_shared<KernelEvents>(log.events())
                         : std::make_shared<KernelEvents>(outcome.error()));
      return {};
    }

    Result<> read_lldpd() {
      neighbours.set(std::make_shared<Reading<NeighboursByNetdev>>(ask_lldpd(options.timeout * 4 / 5)));
      return {};
    }

    const CollectOptions options;
    KernelLog log;
    Latest<KernelEvents> events;
    Latest<Reading<NeighboursByNetdev>> neighbours;
  };

  std::shared_ptr<Shared> shared_;
};

}  // namespace

std::unique_ptr<Source> make_cable_source(const CollectOptions& options) {
  return std::make_unique<CableSource>(options);
}

}  // namespace verbena
