#pragma once

#include <functional>
#include <string_view>
#include <vector>

#include "alarms/engine.hpp"

namespace verbena {

// Where a rule looks. With the rule, it tells one alarm from another.
struct AlarmPlace {
  std::string_view device_key;
  std::string_view device;
  std::optional<unsigned> port;
  std::string_view detail;
};

// Takes the rules' verdicts on one snapshot after another, and decides what fires, repeats and resolves.
// Where a rule gives no verdict, because its data is missing, what fires goes on firing.
class Docket {
 public:
  Docket(const AlarmSettings& settings, std::vector<FiringAlarm>& firing)
      : settings_(settings), firing_(firing) {}

  // While `quiet`, alarms only resolve.
  void open(const Snapshot& snapshot, bool quiet);
  void bad(AlarmRule rule, const AlarmPlace& place, std::string summary,
           std::optional<AlarmOwner> owner = {});
  void fine(AlarmRule rule, const AlarmPlace& place);
  void fine_where(AlarmRule rule, const std::function<bool(const Alarm&)>& is_fine);
  // Resolves at once the alarms that are no longer watched for.
  void withdraw_where(const std::function<bool(const Alarm&)>& is_unwatched);
  std::vector<AlarmEvent> close();

  bool is_firing(AlarmRule rule, const AlarmPlace& place) const;
  // Null unless the alarm fires. Valid until the next verdict.
  std::vector<std::string>* evidence(AlarmRule rule, const AlarmPlace& place);
  bool quiet() const { return quiet_; }

 private:
  // A verdict that differs from the alarm's state, and waits out fire_after or clear_after.
  struct Doubt {
    std::string id;
    bool bad = false;
    MonoTime since;
    bool renewed = true;
  };

  std::size_t find(AlarmRule rule, const AlarmPlace& place) const;
  bool has_held(std::string id, bool bad, Duration long_enough);
  void refresh(FiringAlarm& firing, Alarm latest);
  void clear(std::size_t index);
  void resolve(std::size_t index);

  const AlarmSettings& settings_;
  std::vector<FiringAlarm>& firing_;
  std::vector<Doubt> doubts_;
  std::vector<AlarmEvent> events_;
  WallTime wall_;
  MonoTime now_;
  bool quiet_ = false;
};

// What to do about an alarm of this rule.
std::string_view alarm_remedy(AlarmRule rule);

}  // namespace verbena
