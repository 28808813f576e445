#include "gather/gather.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <map>
#include <memory>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "base/parallel.hpp"
#include "base/text.hpp"
#include "derive/tracker.hpp"
#include "model/job.hpp"
#include "os/files.hpp"
#include "store/fleet/history_answer.hpp"
#include "store/fleet/links_file.hpp"
#include "store/snapshot_file.hpp"

namespace verbena::fleet {
namespace {

// Each parser holds a whole document, so their number bounds the memory.
unsigned parser_count() { return std::clamp(std::thread::hardware_concurrency(), 1U, 8U); }

// What is left of an input once it has been read.
struct Outcome {
  std::optional<std::string> host;
  std::optional<Error> failure;
  std::unique_ptr<ErrorBaseline> baseline;
  std::unique_ptr<history::Report> history;
  std::unique_ptr<LinkTest> links;
  std::vector<RailCable> cables;
};

class Gatherer {
 public:
  Gatherer(const std::vector<Input>& inputs, const GatherOptions& options)
      : inputs_(inputs), options_(options), outcomes_(inputs.size()) {}

  void read_all() {
    const bool has_agents = std::ranges::any_of(inputs_, &Input::is_agent);
    const std::size_t threads = has_agents ? options_.parallel : parser_count();
    if (has_agents && options_.window > Duration::zero()) {
      const MonoTime start = mono_now();
      for_each_in_parallel(inputs_.size(), threads, [this](std::size_t index) { take_baseline(index); });
      std::this_thread::sleep_until(start + options_.window);
    }
    for_each_in_parallel(inputs_.size(), threads, [this](std::size_t index) { read(index); });
    // The memory may suffice for one at a time.
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      if (outcomes_[index].failure && outcomes_[index].failure->errno_value == ENOMEM) read(index);
    }
  }

  Report report() {
    Report report{.time = wall_now(), .threshold = options_.threshold};
    const std::vector<std::string> names = node_names(report.problems);
    if (!counts_.empty()) report.comparison = counts_.compare(names);
    if (report.comparison && !has_devices_)
      report.add_gap({"devices", "none was compared: no node has one, or --device and --exclude leave none"});
    std::vector<RailCable> cables;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      Outcome& outcome = outcomes_[index];
      for (RailCable& cable : std::exchange(outcome.cables, {}))
        cables.emplace_back(std::move(cable)).node = names[index];
      if (outcome.failure) report.unreachable.push_back({inputs_[index].label, outcome.failure->text()});
      if (outcome.history) add_history(report, names[index], *outcome.history);
      if (outcome.links) add_links(report, inputs_[index].label, std::move(*outcome.links));
    }
    report.cabling = compare_cabling(std::move(cables));
    if (report.job) {
      report.job->rails = rank_rails(std::move(report.job->rails), options_.threshold);
      std::ranges::sort(report.job->nodes, natural_less);
    }
    return report;
  }

 private:
  void read(std::size_t index) {
    const auto taken =
        with_document(inputs_[index], [&](const Node& document) { return take(index, document); });
    outcomes_[index].failure = taken ? std::nullopt : std::optional(taken.error());
  }

  Result<std::string> read_bytes(const Input& input) const {
    if (input.is_agent()) {
      const auto& query = options_.history_query;
      return fetch(input.url, query ? "/api/history?" + *query : "/api/snapshot", options_.fetch);
    }
    return read_input_file(input.label, kSnapshotLimits.bytes).map_error([&input](Error error) {
      if (error.message.starts_with(input.label + ": ")) error.message.erase(0, input.label.size() + 2);
      return error;
    });
  }

  std::mutex& parser_of_this_thread() {
    thread_local const std::size_t ticket = next_ticket_++;
    return parsers_[ticket % parsers_.size()];
  }

  Result<> with_document(const Input& input, const std::function<Result<>(const Node&)>& use) try {
    VERBENA_ASSIGN(const std::string bytes, read_bytes(input));
    const std::scoped_lock turn(parser_of_this_thread());
    const auto document = parse_json(bytes, kSnapshotLimits);
    if (!document && !input.is_agent() && looks_like_host_file(bytes)) {
      return invalid("not JSON; if it lists hosts, give their names as arguments: verbena fleet $(cat FILE)");
    }
    return document.and_then(use);
  } catch (const std::bad_alloc&) {
    return fail(Error{Cause::failed, "out of memory", ENOMEM});
  }

  // A failure here is met again, and reported, by the second fetch.
  void take_baseline(std::size_t index) {
    if (!inputs_[index].is_agent()) return;
    static_cast<void>(with_document(inputs_[index], [&](const Node& document) {
      return decode_snapshot(document).map([&](const Snapshot& snapshot) {
        outcomes_[index].baseline = std::make_unique<ErrorBaseline>(error_baseline(snapshot));
      });
    }));
  }

  Result<> take(std::size_t index, const Node& document) {
    Outcome& outcome = outcomes_[index];
    const Node* kind = document.find("kind");
    if (kind != nullptr && kind->text == kLinksKind) {
      VERBENA_ASSIGN(LinkTest test, decode_links(document));
      outcome.links = std::make_unique<LinkTest>(std::move(test));
    } else if (kind != nullptr && kind->text == kHistoryKind) {
      VERBENA_ASSIGN(history::Report answer, decode_history_answer(document));
      if (!answer.host.empty()) outcome.host = answer.host;
      outcome.history = std::make_unique<history::Report>(std::move(answer));
    } else if (options_.history_query) {
      return invalid("not a history; name agents, or files from `verbena history --json`");
    } else {
      return take_snapshot(index, document);
    }
    return {};
  }

  Result<> take_snapshot(std::size_t index, const Node& document) {
    VERBENA_ASSIGN(Snapshot snapshot, decode_snapshot(document));
    options_.filter.narrow(snapshot.devices);
    outcomes_[index].host = snapshot.host.hostname.optional();
    const auto node =
        derive_node(std::move(snapshot), with_windows({.filter = options_.filter}, options_.thresholds));
    const Verdict verdict = judge(*node, {.thresholds = options_.thresholds, .keeps_passes = false});
    const NodeFacts found = node_facts(*node, verdict, outcomes_[index].baseline.get());
    outcomes_[index].cables = rail_cables(*node, verdict);
    const std::scoped_lock lock(counts_mutex_);
    try {
      counts_.add(static_cast<std::uint32_t>(index), found);
    } catch (const std::bad_alloc&) {
      throw std::runtime_error("out of memory");  // a node that is half counted spoils the comparison
    }
    has_devices_ = has_devices_ || !node->devices.empty();
    return {};
  }

  // A node goes by its host name, unless another input has the same one.
  std::vector<std::string> node_names(std::vector<Problem>& problems) const {
    std::map<std::pair<std::string, bool>, std::size_t> claims;
    for (const Outcome& outcome : outcomes_) {
      if (outcome.host && !outcome.host->empty()) ++claims[{*outcome.host, outcome.history != nullptr}];
    }
    std::vector<std::string> names;
    for (std::size_t index = 0; index < inputs_.size(); ++index) {
      const Outcome& outcome = outcomes_[index];
      const bool unique = outcome.host && claims[{*outcome.host, outcome.history != nullptr}] == 1;
      names.push_back(unique ? *outcome.host : inputs_[index].label);
    }
    for (const auto& [claim, count] : claims) {
      if (count > 1)
        problems.push_back(
            {claim.first,
             fmt::format("{} inputs have this host name, so each goes by its file or address", count)});
    }
    return names;
  }

  // The full names of the port's jobs that --job means.
  std::vector<std::string> wanted_jobs(const history::Period& port, const PodsByJob& pods) const {
    std::vector<std::string> wanted;
    if (!options_.job || !port.jobs) return wanted;
    for (const std::string& job : *port.jobs) {
      std::string name = with_pod_name(job, find_pod(pods, job));
      if (job_matches(*options_.job, name)) wanted.push_back(std::move(name));
    }
    return wanted;
  }

  void add_history(Report& report, const std::string& node, const history::Report& answer) const {
    JobReport& job = report.job ? *report.job : report.job.emplace(JobReport{.job = options_.job});
    ++job.histories;
    const std::size_t before = job.rails.size();
    for (const history::Period& port : answer.ports) {
      const bool is_rail =
          std::ranges::count(answer.off_fabric_ports, port_name(port.device, port.port)) == 0;
      const std::vector<std::string> wanted = wanted_jobs(port, answer.pods);
      if (!options_.filter.allows(port.device, port.port) || (options_.job && wanted.empty()) ||
          !(is_rail || options_.filter.names(port.device)))
        continue;
      job.rails.push_back({node, port});
      job.full_names.insert(wanted.begin(), wanted.end());
    }
    if (job.rails.size() > before) job.nodes.push_back(node);
    for (const Problem& problem : answer.problems) {
      if (problem.subject != "timeline") report.add_gap({node, problem.subject + ": " + problem.message});
    }
  }

  void add_links(Report& report, const std::string& file, LinkTest test) const {
    std::erase_if(test.results, [&](const LinkResult& result) {
      const std::string& rail = test.rails[result.rail];
      return !options_.filter.allows(rail.substr(0, rail.rfind('/')));
    });
    report.add_links(file, std::move(test));
  }

  const std::vector<Input>& inputs_;
  const GatherOptions& options_;
  std::vector<Outcome> outcomes_;  // each is written by one thread
  std::vector<std::mutex> parsers_{parser_count()};
  std::atomic<std::size_t> next_ticket_ = 0;
  std::mutex counts_mutex_;
  FactCounts counts_;
  bool has_devices_ = false;  // guarded with the counts
};

}  // namespace

Report gather(const std::vector<Input>& inputs, const GatherOptions& options) {
  Gatherer gatherer(inputs, options);
  gatherer.read_all();
  return gatherer.report();
}

}  // namespace verbena::fleet
