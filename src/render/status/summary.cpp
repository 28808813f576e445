// render_status, of status.hpp.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <map>

#include "base/text.hpp"
#include "base/units.hpp"
#include "render/headroom/summary.hpp"
#include "render/namespaces.hpp"
#include "render/status/port_table.hpp"
#include "render/status/status.hpp"

namespace verbena {
namespace {

// With these, a host with 8 NICs fits 24 lines.
constexpr std::size_t kScreenLines = 23;
constexpr std::size_t kMostKindLines = 3;
constexpr std::size_t kMostHolders = 4;
constexpr std::size_t kLeastProblemLines = 3;

std::string joined_parts(const std::vector<Reading<std::string>>& parts) {
  std::vector<std::string> known;
  for (const auto& part : parts) {
    if (part) known.push_back(*part);
  }
  return join(known, ", ");
}

Reading<std::string> labelled(const char* label, const Reading<std::string>& value) {
  return value.map([label](const std::string& text) { return label + text; });
}

std::string host_line(const Snapshot& snapshot, const Style& style) {
  const Host& host = snapshot.host;
  const std::string line =
      joined_parts({host.hostname, labelled("Linux ", host.kernel), labelled("rdma-core ", host.rdma_core)});
  return line.empty() ? "" : style.paint(line, Tone::heading) + "\n";
}

// "8 x mlx5_core, MT4129, firmware 28.41.1000": an odd one out gets a line of its own.
std::string kind_lines(const NodeState& node) {
  std::map<std::string, std::vector<const Device*>> by_kind;
  for (const DeviceView& view : node.devices) {
    if (view.parent != nullptr || !view.is_watched()) continue;
    const Device* device = &view.device;
    const auto firmware = device->firmware.is("0.0.0") ? Reading<std::string>() : device->firmware;
    const std::string kind = joined_parts({device->driver, device->model, labelled("firmware ", firmware)});
    if (!kind.empty()) by_kind[kind].push_back(device);
  }
  std::vector<std::pair<std::string, std::vector<const Device*>>> kinds(by_kind.begin(), by_kind.end());
  std::ranges::stable_sort(kinds, std::greater(), [](const auto& kind) { return kind.second.size(); });
  std::string text;
  for (std::size_t i = 0; i < kinds.size(); ++i) {
    if (i + 1 == kMostKindLines && kinds.size() > kMostKindLines) {
      return text + fmt::format("and {} other kinds; see --verbose\n", kinds.size() - i);
    }
    const auto& [kind, members] = kinds[i];
    text += printable(members.size() == 1 ? members[0]->name + ": " + kind
                                          : fmt::format("{} x {}", members.size(), kind)) +
            "\n";
  }
  return text;
}

// Pods of one job differ only at the ends of their names.
std::string short_job_label(const Owner& owner) {
  const std::string job = owner.job_label().value_or("-");
  if (owner.pod) return job.size() > 36 ? job.substr(0, 21) + "..." + job.substr(job.size() - 12) : job;
  return job.size() > 28 ? job.substr(0, 25) + "..." : job;
}

std::string holder_table(const Accounts& accounts, const Style& style) {
  std::vector<const OwnerTotal*> owners;
  for (const OwnerTotal& total : accounts.owners) {
    // Every device has a few objects of the kernel's own, for management.
    if (total.owner.module != "ib_core") owners.push_back(&total);
  }
  if (owners.empty()) return {};
  const std::size_t shown = owners.size() > kMostHolders ? kMostHolders - 1 : owners.size();
  Table table({"HOLDER", "JOB", ">QP", ">CQ", ">MR", ">REGISTERED"});
  for (const OwnerTotal* total : std::span(owners).first(shown)) {
    const auto count = [total](ResourceKind kind) {
      return Cell((total->tally.partial[kind] ? "at least " : "") +
                  std::to_string(total->tally.counts[kind]));
    };
    table.add({total->owner.label(), short_job_label(total->owner), count(ResourceKind::qp),
               count(ResourceKind::cq), count(ResourceKind::mr), cell(total->tally.mr_bytes, format_bytes)});
  }
  const std::string more = fmt::format("and {} more; see `verbena res`\n", owners.size() - shown);
  return "\n" + table.render(style) + (shown < owners.size() ? more : "");
}

// One line for a fault that several subjects share: "mlx5_0/1 and 7 more".
std::vector<Problem> merged_problems(const std::vector<Problem>& problems) {
  constexpr std::size_t kNamed = 2;
  std::map<std::string_view, std::vector<std::string>> subjects;
  for (const Problem& problem : problems) subjects[problem.message].push_back(problem.subject);
  std::vector<Problem> merged;
  for (const Problem& problem : problems) {
    const auto entry = subjects.extract(problem.message);
    if (!entry) continue;
    const std::vector<std::string>& all = entry.mapped();
    merged.push_back(
        {all.size() <= kNamed ? join(all, ", ") : fmt::format("{} and {} more", all[0], all.size() - 1),
         problem.message});
  }
  return merged;
}

std::string verdict_line(const Verdict& verdict, const Style& style) {
  std::size_t warnings = 0;
  std::size_t advice = 0;
  for (const Finding& finding : verdict.findings) {
    if (finding.status == CheckStatus::warn) ++(finding.is_problem ? warnings : advice);
  }
  std::string line = verdict.result == CheckStatus::fail      ? style.paint("Not healthy", Tone::bad)
                     : verdict.result == CheckStatus::unknown ? style.paint("Health unknown", Tone::warning)
                                                              : style.paint("Healthy", Tone::good);
  const auto failures =
      static_cast<std::size_t>(std::ranges::count(verdict.findings, CheckStatus::fail, &Finding::status));
  if (failures > 0) line += ": " + counted(failures, "failure");
  if (warnings > 0) line += (failures > 0 ? " and " : ", with ") + counted(warnings, "warning");
  const bool has_remedies = verdict.result != CheckStatus::pass || warnings > 0;
  return line +
         (has_remedies ? "; `verbena check` gives the remedies"
          : advice > 0 ? "; `verbena check` has some advice"
                       : "") +
         ".\n";
}

}  // namespace

std::string render_status(const StatusReport& report, const Style& style, std::size_t width) {
  const NodeState& node = report.node;
  std::string text = host_line(node.snapshot, style);
  const std::string unseen = unseen_devices_line(node.snapshot.unseen);
  if (node.devices.empty() && !unseen.empty()) {
    text += unseen;
  } else if (node.devices.empty()) {
    text += node.snapshot.discovery_problems.empty() ? "No RDMA devices.\n"
                                                     : "The RDMA devices could not be listed.\n";
  } else {
    text += node.snapshot.origin == Origin::dump ? "Health unknown, since a crash dump gives no ports.\n"
                                                 : verdict_line(report.verdict, style);
    text += kind_lines(node) + "\n" + render_ports_by_role(node, style, width) + unseen;
    if (report.npus_read_briefly)
      text += "The NPUs' optics, MTU, flaps and firmware take longer to read; --verbose adds them.\n";
    text += holder_table(node.accounts, style);
    if (const auto lendable = headroom_summary(report.headroom))
      text += "\nHeadroom: " + printable(*lendable) + "\n";
  }
  const auto used = static_cast<std::size_t>(std::ranges::count(text, '\n')) + 2;
  // Faults are never cut short for the screen's sake; values that could not be read are.
  const auto faults =
      static_cast<std::size_t>(std::ranges::count_if(report.verdict.findings, &Finding::is_problem));
  const std::size_t room =
      std::max({kLeastProblemLines, faults + 1, kScreenLines - std::min(used, kScreenLines)});
  return text + render_problems(merged_problems(report.problems), style, room);
}

}  // namespace verbena
