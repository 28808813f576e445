#include "collect/npu/chip.hpp"

#include <fmt/core.h>

#include <set>
#include <utility>

#include "collect/devices/inventory.hpp"
#include "collect/npu/host_files.hpp"

namespace verbena::npu {
namespace {

bool is_sampled(const Query& query, Parts parts) {
  if (query.kind == QueryKind::objects) return has(parts, Parts::resource_counts | Parts::owners);
  return query.kind == QueryKind::sample && has(parts, Parts::counters);
}

// The state, and the count that shows a flap between two reads.
auto link_mark(const Port& port) {
  const Counter* ups = port.counters.find("hccn/link_up_count");
  return std::pair(port.state.optional(), ups != nullptr ? ups->value.optional() : std::nullopt);
}

bool link_has_changed(const auto& before, const auto& after) {
  const bool flapped = before.second && after.second && before.second != after.second;
  return flapped || (after.first && before.first != after.first);
}

}  // namespace

void Card::read_if_due(const Tools& tools, Duration timeout, MonoTime now) {
  const std::unique_lock lock(reading_, std::try_to_lock);
  if (!lock || now < due_) return;
  CallRun run(runner_, timeout);
  Board board = parse_board(run.call(tools.smi, {"info", "-t", "board", "-i", std::to_string(id_)}));
  due_ = now + (board.firmware.failed() ? kSettingsPeriod : kBoardPeriod);
  board_.set(std::make_shared<const Board>(std::move(board)));
}

Chip::Chip(unsigned physical_id, std::shared_ptr<Card> card, CollectOptions options)
    : id_(physical_id),
      name_(fmt::format("npu{}", physical_id)),
      card_(std::move(card)),
      options_(std::move(options)),
      due_(hccn_queries().size()) {
  readings_.port.netdev->name = name_;
  readings_.port.netdev->up = Error{Cause::unsupported, "hccn_tool shows only the link's state"};
}

Result<> Chip::read_cycle(const Tools& tools, Parts parts, MonoTime now) {
  if (ahead_) return *std::exchange(ahead_, std::nullopt);
  // The second sample of a one-shot command would only wait out the deadline again.
  if (hung_ && !options_.repeated) return fail(*report()->failure);
  CallRun run(runner_, options_.timeout);
  read_sample(tools, parts, run);
  publish(run);
  if (has(parts, Parts::configuration)) read_settings(tools, run, now);
  if (has(parts, Parts::firmware) && card_ && !hung_) card_->read_if_due(tools, options_.timeout, now);

  const Port& port = readings_.port;
  if (run.hang()) return fail(*run.hang());
  if (port.state.failed()) return fail(port.state.error());
  for (const Error& failure : port.counters.failures) {
    if (failure.cause != Cause::unsupported) return fail(failure);
  }
  return {};
}

void Chip::read_ahead(const Tools& tools, Parts parts, MonoTime now) {
  ahead_ = read_cycle(tools, parts, now);
}

Reply Chip::ask(const Query& query, const Tools& tools, CallRun& run) {
  std::vector<std::string> arguments{"-i", std::to_string(id_), std::string(query.option), "-g"};
  if (!query.more.empty()) arguments.emplace_back(query.more);
  Reply reply = run.call(tools.hccn, arguments);
  query.read(reply, readings_);
  return reply;
}

void Chip::read_sample(const Tools& tools, Parts parts, CallRun& run) {
  Port& port = readings_.port;
  const auto before = link_mark(port);
  if (has(parts, Parts::counters) && report()) port.earlier = std::exchange(port.counters, {});
  std::set<std::string> complaints;
  for (const Query& query : hccn_queries()) {
    // A brief second sample is only for the rates.
    const bool is_left_out =
        options_.is_brief && (!query.is_brief || (query.option == "-link" && port.state));
    if (is_sampled(query, parts) && !is_left_out) complaints.insert(ask(query, tools, run).complaint());
  }
  refuses_all_ = complaints.size() == 1 && !complaints.contains("") && port.state.failed();
  if (!link_has_changed(before, link_mark(port))) return;
  for (std::size_t i = 0; i < due_.size(); ++i) {
    if (hccn_queries()[i].follows_link) due_[i] = {};
  }
}

void Chip::read_settings(const Tools& tools, CallRun& run, MonoTime now) {
  for (std::size_t i = 0; i < due_.size(); ++i) {
    const Query& query = hccn_queries()[i];
    if (!query.is_setting() || now < due_[i] || (options_.is_brief && !query.is_brief)) continue;
    const bool skipped = run.hang().has_value();
    const Reply reply = ask(query, tools, run);
    // What failed along with the whole chip, or found it busy, is asked again in the next cycle.
    const bool passing = skipped || reply.is_busy() || (reply.trouble() && readings_.port.state.failed());
    if (!passing) due_[i] = now + kSettingsPeriod;
    // Together, so that a change of both never shows as a mismatch.
    if (query.option == "-ip") read_boot_address();
    publish(run);
  }
}

void Chip::read_boot_address() {
  const auto text = read_hccn_conf(options_.root);
  for (const char* key : {"address", "netmask"}) {
    set_attribute(readings_.port.attributes, fmt::format("configured_{}", key),
                  text ? hccn_conf_value(*text, key, id_) : text);
  }
}

void Chip::publish(const CallRun& run) {
  const Reading<PortState>& state = readings_.port.state;
  ChipReport report{readings_, run.hang()};
  if (refuses_all_ || (!state && state.error().cause == Cause::gone)) report.failure = state.error();
  hung_ = run.hang().has_value();
  failing_ = state.failed() && state.error().cause != Cause::denied;
  report_.set(std::make_shared<const ChipReport>(std::move(report)));
}

Result<> Chip::read_place(const Tools& tools, const ListedChip& listed) {
  Reading<std::string> address = listed.pci_address;
  if (const auto known = place(); !address && known && known->pci) address = known->pci->link.address;
  if (!address && !hung_) {
    const Reply reply = CallRun(runner_, options_.timeout)
                            .call(tools.smi, {"info", "-t", "board", "-i", std::to_string(listed.card), "-c",
                                              std::to_string(listed.index)});
    address = parse_board(reply).pci_address;
  }
  reading_place_ = true;
  ChipPlace found{address.error(), address.error()};
  if (address)
    found = {read_pci_function(options_.root, *address), read_pcie_serial(options_.root, *address)};
  reading_place_ = false;
  place_.set(std::make_shared<const ChipPlace>(std::move(found)));
  if (address.failed()) return fail(address.error());
  return {};
}

}  // namespace verbena::npu
