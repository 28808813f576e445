#pragma once

#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <vector>

#include "collect/npu/chip.hpp"

namespace verbena::npu {

// The names of the jobs, as SourceStatus shows them.
inline constexpr const char* kListingJob = "npu";
inline constexpr const char* kCycleJob = "npu_chip";
inline constexpr const char* kPlaceJob = "npu_pci";

struct ScheduledChip {
  std::shared_ptr<Chip> chip;
  ListedChip listed;
  Reading<std::string> traffic_class;
  std::optional<MonoTime> last_cycle;  // when it was started
};

// Which chips the host has, and when each is read. Jobs share it with the source.
class ChipSchedule : public std::enable_shared_from_this<ChipSchedule> {
 public:
  struct View {
    std::vector<ScheduledChip> members;
    std::optional<Error> doubt;  // why chips may be missing
  };

  explicit ChipSchedule(CollectOptions options);

  // Submits what is due. It does not block.
  void start(Parts parts, Lanes& lanes);
  View view() const;

 private:
  using Submit = std::function<bool(Lanes::Job)>;

  bool is_due(const std::optional<MonoTime>& last, Duration period, MonoTime now) const;
  void start_cycle(ScheduledChip& member, const Submit& submit, MonoTime now);
  void start_ahead(const Submit& submit, MonoTime now);
  void start_place(const ScheduledChip& member, const Submit& submit);
  void start_environments(const Submit& submit);
  void search(const Submit& submit);
  bool needs_listing(const std::vector<std::string>& nodes, MonoTime now) const;
  Result<> list(const Submit& submit);
  void admit(const Listing& listing, const Submit& submit);
  void settle(const Listing& listing, const Submit& submit);

  const CollectOptions options_;
  const Duration period_;
  // One for each form of listing, so that one that cannot be killed does not bar the others.
  std::array<SubprocessRunner, 3> runners_;

  mutable std::mutex mutex_;
  Parts wanted_ = Parts::none;
  Tools tools_;
  std::map<unsigned, ScheduledChip> members_;        // by physical id
  std::map<unsigned, std::shared_ptr<Chip>> ahead_;  // being read, but not yet listed
  std::map<unsigned, std::shared_ptr<Card>> cards_;
  std::vector<std::string> departed_;  // chips whose statuses are to be dropped
  std::vector<std::string> device_nodes_;
  std::optional<Error> doubt_;
  std::optional<MonoTime> last_search_;
  std::optional<MonoTime> last_listing_;
  std::size_t most_members_ = 0;
  bool ever_whole_ = false;
  bool listing_failed_ = false;
};

}  // namespace verbena::npu
