#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "faults/scope.hpp"
#include "model/finding.hpp"

namespace verbena::checks {

inline constexpr const char* kNode = "node";

struct Outcome {
  CheckStatus status = CheckStatus::unknown;
  std::string observed;
  std::string expected;
  std::string remedy;
  bool required = false;
};

Outcome passed(std::string observed, std::string expected);
Outcome warned(std::string observed, std::string expected, std::string remedy);
Outcome failed(std::string observed, std::string expected, std::string remedy);
Outcome skipped(std::string why);
// Unknown, with a remedy that fits the reason.
Outcome undecided(const Error& reason, std::string expected);
// The same, for what the user asked to have checked.
Outcome undecided_but_required(const Error& reason, std::string expected);
// Skipped if the hardware or the source does not offer `what`, else unknown.
Outcome unread(const Error& reason, std::string_view what, std::string expected);

// Takes the findings of one check.
class Report {
 public:
  Report(std::string_view id, std::vector<Finding>& findings) : id_(id), findings_(findings) {}

  void add(std::string subject, Outcome outcome, std::string device = {});
  void add(const PortView& view, Outcome outcome) { add(view.name, std::move(outcome), view.device.name); }
  void add(const Device& device, Outcome outcome) { add(device.name, std::move(outcome), device.name); }
  // For a check of one link layer: true, and the port is unknown, if it cannot be told whether it applies.
  bool if_link_layer_unread(const PortView& view);
  // Skips the check, if it has found nothing to judge.
  void if_empty(std::string why);

 private:
  std::string_view id_;
  std::vector<Finding>& findings_;
  bool empty_ = true;
};

}  // namespace verbena::checks
