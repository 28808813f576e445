#include "explain/incident.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "explain/directory.hpp"
#include "explain/log/words.hpp"
#include "model/job.hpp"

namespace verbena::explain {
namespace {

bool holds_job(const history::Jobs& jobs, const std::string& wanted) {
  return !jobs ||
         std::ranges::any_of(*jobs, [&wanted](const std::string& job) { return job_matches(wanted, job); });
}

bool ends_job(const Sign& sign, bool has_finished) {
  if (sign.is_outlived) return false;
  // Ranks that end at different times close their sockets on each other.
  if (sign.symptom == Symptom::exception || sign.symptom == Symptom::peer_closed ||
      sign.symptom == Symptom::unreachable)
    return !has_finished;
  return !is_survivable(sign.symptom);
}

}  // namespace

bool Sign::is_before(const Sign& other) const {
  constexpr Duration kClocksDiffer = std::chrono::seconds(5);
  if (evidence.time && other.evidence.time &&
      std::chrono::abs(*evidence.time - *other.evidence.time) > kClocksDiffer)
    return evidence.time < other.evidence.time;
  return file && file == other.file && evidence.line < other.evidence.line;
}

Evidence from_history(const std::string& node, const history::Event& event) {
  const std::string place = Place{"", event.device, event.port}.port_text();
  const std::string what =
      event.kind == "port" && event.name == "state" ? event.state : event.name + " " + event.state;
  return {event.time, node, "history",
          fmt::format("{}{}{}: {}", place, place.empty() ? "" : " ", what, event.message)};
}

Incident::Incident(const Inquiry& of) : inquiry(of), log(of.log) {
  const std::vector<EventTime> times = event_times(log);
  when = failure_time(inquiry, times);
  add_log_signs(times);
  presume_local_node();
  choose_nodes();
  for (Sign& sign : signs) {
    for (Place* end : {&sign.at, &sign.peer}) {
      if (const PortRecord* only = end->device.empty() ? nullptr : port(*end)) end->port = only->number;
    }
  }
  const bool has_finished = inquiry.failed
                                ? !*inquiry.failed
                                : log.lines_of(Symptom::finished) > 0 && log.lines_of(Symptom::gave_up) == 0;
  if (has_finished) {
    for (Sign& sign : signs)
      sign.is_outlived |= !ends_job(sign, true) || (inquiry.failed == false && is_death(sign.symptom));
  }
  has_failed = inquiry.failed == true ||
               std::ranges::any_of(signs, [](const Sign& sign) { return ends_job(sign, false); });
  has_run = log.made_progress || log.files.empty();
  add_recorded_signs();
  note_ends();
}

void Incident::add_log_signs(const std::vector<EventTime>& times) {
  const Directory directory(inquiry);
  for (const std::string& host : log.hosts) named_nodes.insert(directory.node_of(host));
  for (const auto& [host, devices] : log.devices)
    devices_[directory.node_of(host)].insert(devices.begin(), devices.end());
  for (const LogFile& file : log.files) named_nodes.insert(file.host);
  signs.reserve(log.events.size());
  for (std::size_t i = 0; i < log.events.size(); ++i) {
    const LogEvent& event = log.events[i];
    const End local = directory.local_end(event);
    Sign& sign = signs.emplace_back(Sign{
        event.symptom, directory.local_place(event), directory.peer_place(event), local.gid,
        directory.peer_end(event).gid, local.gid_index, event.error, event.memlock_bytes, event.is_outlived,
        event.file, event.speaker.pid.has_value(), local.lid || directory.peer_end(event).lid});
    sign.evidence = {
        times[i].time, sign.at.node, fmt::format("{}:{}", log.files[event.file].name, event.line),
        event.text,    event.count,  times[i].latest,
        event.line};
    if (const auto set = log.settings.find({event.speaker.host, "NCCL_IB_GID_INDEX"});
        !sign.gid_index && set != log.settings.end())
      sign.gid_index = leading_number(set->second);
    named_nodes.insert({sign.at.node, sign.peer.node});
  }
  named_nodes.erase("");
}

// A log that says nothing of where it was written is taken to be this node's, if this one has RDMA.
void Incident::presume_local_node() {
  const auto local = std::ranges::find_if(inquiry.nodes, &NodeRecord::is_local);
  if (local == inquiry.nodes.end() || !local->state || local->state->ports.empty() || !log.hosts.empty() ||
      std::ranges::any_of(log.files, [](const LogFile& file) { return !file.own_gid.empty(); })) {
    return;
  }
  const auto is_foreign = [&local](const Sign& sign) {
    return !sign.at.node.empty() || !sign.gid.empty() ||
           (!sign.at.device.empty() &&
            std::ranges::count(local->state->ports, sign.at.device, &PortRecord::device) == 0);
  };
  if (signs.empty() || std::ranges::any_of(signs, is_foreign)) return;
  presumed_node_ = local->name;
  named_nodes.insert(local->name);
  for (Sign& sign : signs) sign.at.node = local->name;
}

void Incident::choose_nodes() {
  const auto held_job = [this](const NodeRecord& node) {
    if (!inquiry.job || !node.history) return false;
    const auto has_job = [this](const auto& one) { return holds_job(one.jobs, *inquiry.job); };
    // A job that fell back to TCP may never have held a port.
    const auto sent_by_tcp = [&](const history::Event& one) { return one.kind == "tcp" && has_job(one); };
    return std::ranges::any_of(node.history->ports, has_job) ||
           std::ranges::any_of(node.history->timeline, sent_by_tcp);
  };
  for (const NodeRecord& node : inquiry.nodes) {
    if (held_job(node)) named_nodes.insert(node.name);
    // A node that the user named may be the job's under a pod's name.
    if (named_nodes.contains(node.name) || ((!node.is_local || node.is_named) && !log.files.empty()))
      nodes[node.name] = &node;
  }
}

void Incident::add_recorded_sign(const NodeRecord& node, const history::Event& event, Symptom symptom) {
  Sign sign{.symptom = symptom,
            .at = {node.name, event.device, event.port},
            .evidence = from_history(node.name, event)};
  if (event.queue_pair && event.queue_pair->peer_address) sign.peer_gid = *event.queue_pair->peer_address;
  signs.push_back(std::move(sign));
}

// Where the log does not say that requests failed, the counters may.
void Incident::add_recorded_signs() {
  if ((!log.files.empty() && !has_failed) || !signs_where(is_on_wire).empty()) return;
  const std::size_t first = signs.size();
  for (const auto& [name, node] : nodes) {
    if (!named_nodes.contains(name)) continue;
    for (const history::Event* event : recorded(*node, "counter")) {
      if (event->name == "retries_exhausted") add_recorded_sign(*node, *event, Symptom::retry_exceeded);
    }
    for (const history::Event* event : recorded(*node, "qp")) {
      if (event->state == "error") add_recorded_sign(*node, *event, Symptom::flushed);
    }
  }
  if (signs.size() == first) return;
  has_failed = true;
  // A counter names no peer. If all of the job's nodes but one have lost requests, that one is the peer.
  std::set<std::string> silent = named_nodes;
  for (const Sign* sign : signs_of({Symptom::retry_exceeded})) silent.erase(sign->at.node);
  const Directory directory(inquiry);
  for (std::size_t i = first; i < signs.size(); ++i) {
    Sign& sign = signs[i];
    sign.peer = directory.place_of(sign.peer_gid);
    if (sign.peer.node.empty() && silent.size() == 1 && !silent.contains(sign.at.node))
      sign.peer.node = *silent.begin();
  }
}

void Incident::note_ends() {
  for (const Sign& sign : signs) {
    if (!is_on_wire(sign.symptom) && sign.symptom != Symptom::connect_failed) continue;
    for (const Place& end : {sign.at, sign.peer}) {
      ends_.insert(end);
      has_unplaced_end_ |= end.node.empty() || is_address(end.node);
    }
  }
  // No record bears a name from the log, as when the log has those of pods.
  has_unplaced_end_ |=
      std::ranges::none_of(nodes, [this](const auto& node) { return named_nodes.contains(node.first); }) &&
      !nodes.empty();
}

Signs Incident::signs_of(std::initializer_list<Symptom> symptoms) const {
  Signs found;
  for (const Sign& sign : signs) {
    if (!sign.is_outlived && std::ranges::count(symptoms, sign.symptom) > 0) found.push_back(&sign);
  }
  std::ranges::stable_sort(found, {}, [](const Sign* sign) {
    return sign->evidence.time.value_or(sign->evidence.latest.value_or(WallTime::max()));
  });
  return found;
}

Signs Incident::signs_where(bool (*test)(Symptom)) const {
  Signs found;
  for (const Sign& sign : signs) {
    if (!sign.is_outlived && test(sign.symptom)) found.push_back(&sign);
  }
  return found;
}

Involvement Incident::involvement(const Place& place) const {
  const auto chosen = devices_.find(place.node);
  const bool is_unused =
      chosen != devices_.end() && !chosen->second.empty() && !chosen->second.contains(place.device);
  Involvement most =
      (ends_.empty() || has_unplaced_end_) && !is_unused ? Involvement::unknown : Involvement::none;
  for (auto end = ends_.lower_bound({place.node}); end != ends_.end() && end->node == place.node; ++end) {
    if (end->fits(place) && !end->device.empty()) return Involvement::port;
    if (end->fits(place) && !is_unused) most = Involvement::node;
  }
  return most;
}

const NodeRecord* Incident::record(const std::string& node) const {
  const auto found = nodes.find(node);
  return found == nodes.end() ? nullptr : found->second;
}

std::vector<const PortRecord*> Incident::ports(const Place& place) const {
  const NodeRecord* node = record(place.node);
  if (node == nullptr || !node->state) return {};
  const auto chosen = devices_.find(place.node);
  std::vector<const PortRecord*> found;
  for (const PortRecord& port : node->state->ports) {
    const bool is_used = !place.device.empty() || (chosen == devices_.end() || chosen->second.empty()
                                                       ? port.is_needed
                                                       : chosen->second.contains(port.device));
    if (is_used && place.fits({place.node, port.device, port.number})) found.push_back(&port);
  }
  return found;
}

const PortRecord* Incident::port(const Place& place) const {
  const std::vector<const PortRecord*> found = ports(place);
  return found.size() == 1 ? found.front() : nullptr;
}

const Finding* Incident::finding(const Place& place, std::initializer_list<std::string_view> names) const {
  const NodeRecord* node = record(place.node);
  if (node == nullptr || !node->state) return nullptr;
  const auto& findings = node->state->findings;
  const auto found = std::ranges::find_if(findings, [&](const Finding& one) {
    return (one.is_problem || one.status == CheckStatus::fail) &&
           (!one.off_fabric || !place.device.empty()) &&
           std::ranges::count(names, one.id) + std::ranges::count(names, one.alarm) > 0 &&
           place.fits({place.node, one.device, one.port});
  });
  return found == findings.end() ? nullptr : &*found;
}

Certainty Incident::trust_in_settings(const std::string& node) const {
  const NodeRecord* known = record(node);
  const bool is_current = known != nullptr && known->state &&
                          (known->state->is_tree || (when && when->is_recent(known->state->time)));
  return is_current && node != presumed_node_ ? Certainty::shown : Certainty::likely;
}

Evidence Incident::from_state(const std::string& node, std::string text) const {
  const StateRecord& state = *record(node)->state;
  return {state.is_tree ? std::nullopt : std::optional(state.time), node, "state", std::move(text)};
}

Evidence Incident::from_state(const std::string& node, const Finding& finding) const {
  return from_state(node, fmt::format("{} {}: {}", finding.id, finding.subject, finding.message()));
}

bool Incident::held_by_job(const history::Event& event) const {
  // A job can die of a fall, and be gone, before the agent has seen either.
  constexpr Duration kSampling = std::chrono::seconds(15);
  return !inquiry.job || holds_job(event.jobs, *inquiry.job) ||
         (when && std::chrono::abs(event.time - when->span.until) <= kSampling);
}

std::vector<const history::Event*> Incident::recorded(const NodeRecord& node, std::string_view kind) const {
  std::vector<const history::Event*> found;
  if (!node.history || !when) return found;
  for (const history::Event& event : node.history->timeline) {
    if (event.kind != kind || when->nearness(event.time, event.time) == Nearness::far) continue;
    const bool is_of_owner = kind == "qp" || kind == "tcp" || kind == "counter";
    if (!is_of_owner || held_by_job(event)) found.push_back(&event);
  }
  return found;
}

}  // namespace verbena::explain
