#include "base/text.hpp"
#include "collect/placement/readers.hpp"
#include "collect/source.hpp"

namespace verbena {
namespace {

constexpr const char* kPlacementSource = "placement";

class PlacementSource : public Source {
 public:
  explicit PlacementSource(CollectOptions options) : options_(std::move(options)) {}

  void start(Parts parts, Lanes& lanes) override {
    if (!has(parts, Parts::placement)) return;
    const auto work = [root = options_.root, use_kernel = options_.use_kernel, latest = latest_] {
      latest->set(std::make_shared<Placement>(read_placement(root, use_kernel, latest->get().get())));
      return Result<>();
    };
    lanes.submit(
        {.lane = kPlacementSource, .source = kPlacementSource, .timeout = options_.timeout, .work = work});
  }

  void fill(Snapshot& snapshot, const Lanes& lanes) override {
    snapshot.placement = latest_->get();
    if (!lanes.stuck(kPlacementSource, "")) return;
    const Error hung{Cause::timed_out, "reading the NUMA nodes and cgroups timed out"};
    snapshot.placement = std::make_shared<Placement>(Placement{.time = snapshot.monotonic, .topology = hung});
  }

 private:
  CollectOptions options_;
  std::shared_ptr<Latest<Placement>> latest_ = std::make_shared<Latest<Placement>>();
};

template <class T>
const T* earlier_reading(const Placement* earlier, Reading<T> Placement::* member) {
  return earlier != nullptr && (earlier->*member).known() ? &*(earlier->*member) : nullptr;
}

}  // namespace

std::vector<std::string_view> words_after_key(std::string_view text, std::string_view key) {
  for (std::size_t at = text.find(key); at != std::string_view::npos; at = text.find(key, at + 1)) {
    if (at > 0 && text[at - 1] != '\n') continue;
    const std::string_view rest = text.substr(at + key.size());
    return split_words(rest.substr(0, rest.find('\n')));
  }
  return {};
}

Placement read_placement(const Root& root, bool use_kernel, const Placement* earlier) {
  Placement placement;
  placement.topology = read_topology(root, earlier_reading(earlier, &Placement::topology));
  placement.kubelet = read_kubelet_cpus(root);
  read_borrower_limits(root, use_kernel, placement);
  placement.time = mono_now();
  placement.ticks = read_cpu_ticks(root);
  const CpuSet online = placement.topology ? placement.topology->online() : CpuSet();
  placement.cgroups = read_cgroup_tree(root, online, earlier_reading(earlier, &Placement::cgroups));
  if (earlier != nullptr) placement.earlier_time = earlier->time;
  if (const auto* ticks = earlier_reading(earlier, &Placement::ticks)) placement.earlier_ticks = *ticks;
  return placement;
}

std::unique_ptr<Source> make_placement_source(const CollectOptions& options) {
  return std::make_unique<PlacementSource>(options);
}

}  // namespace verbena
