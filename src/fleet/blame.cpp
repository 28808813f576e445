#include "fleet/blame.hpp"

#include <algorithm>
#include <functional>
#include <map>
#include <set>
#include <tuple>

#include "base/enum_names.hpp"

namespace verbena::fleet {
namespace {

using Results = std::vector<const LinkResult*>;

// A node is to blame when this share of its results in one direction is bad, with two peers or more.
constexpr double kBlameShare = 0.75;

std::optional<double> quantile(std::vector<double> values, double share) {
  if (values.empty()) return std::nullopt;
  const auto place = values.begin() + static_cast<std::ptrdiff_t>(share * static_cast<double>(values.size()));
  std::ranges::nth_element(values, place);
  return *place;
}

std::vector<double> speeds_of(const Results& results) {
  std::vector<double> speeds;
  for (const LinkResult* result : results) {
    if (result->bytes_per_second) speeds.push_back(*result->bytes_per_second);
  }
  return speeds;
}

struct RailResults {
  Results all;
  std::map<std::uint32_t, Results> by_node;
};

// What a middling node reaches with its better peers. A plain median would not do: one slow node in four
// spoils half of the results.
std::optional<double> usual_speed(const RailResults& rail) {
  std::vector<double> reached;
  for (const auto& [node, results] : rail.by_node) {
    if (const auto speed = quantile(speeds_of(results), 0.75)) reached.push_back(*speed);
  }
  return quantile(reached, 0.5);
}

// What a middling node reaches with its best peer. A peer gives two results, and taking the second best keeps
// one stray figure from setting it.
std::optional<double> best_peer_speed(const RailResults& rail) {
  std::vector<double> reached;
  for (const auto& [node, results] : rail.by_node) {
    std::vector<double> speeds = speeds_of(results);
    if (speeds.size() < 2) continue;
    std::ranges::nth_element(speeds, speeds.begin() + 1, std::greater());
    reached.push_back(speeds[1]);
  }
  return quantile(reached, 0.5);
}

Spread spread_of(const RailResults& rail) {
  const std::vector<double> speeds = speeds_of(rail.all);
  if (speeds.empty()) return {};
  return {std::ranges::min(speeds), std::ranges::max(speeds)};
}

// The bad results that one suspect accounts for, rail by rail.
struct SuspectResults {
  std::set<std::uint32_t> rails;
  Results results;
  bool sending = false;
  bool receiving = false;

  void add(const SuspectResults& other) {
    rails.insert(other.rails.begin(), other.rails.end());
    results.insert(results.end(), other.results.begin(), other.results.end());
    sending |= other.sending;
    receiving |= other.receiving;
  }
};

class SuspectSearch {
 public:
  SuspectSearch(const LinkTest& test, double threshold)
      : test_(test), threshold_(threshold), rails_(test.rails.size()) {
    for (const LinkResult& result : test.results) {
      RailResults& rail = rails_.at(result.rail);
      rail.all.push_back(&result);
      rail.by_node[result.from].push_back(&result);
      rail.by_node[result.to].push_back(&result);
    }
    for (const RailResults& rail : rails_) {
      verdict_.usual_bytes_per_second.push_back(usual_speed(rail));
      verdict_.spreads.push_back(spread_of(rail));
    }
  }

  LinkVerdict run() {
    for (std::uint32_t rail = 0; rail < rails_.size(); ++rail) {
      if (verdict_.usual_bytes_per_second[rail]) {
        charge_nodes(rail);
        charge_pairs(rail);
      }
      if (!blame_whole_rail(rail)) blame_fabric(rail);
    }
    for (const auto& [node, charge] : node_charges_) {
      add_suspect(charge.rails.size() >= working_rails(node) ? Scope::node : Scope::rail, {node}, charge);
    }
    for (const auto& [pair, charge] : pair_charges_)
      add_suspect(Scope::pair, {pair.first, pair.second}, charge);
    std::stable_sort(verdict_.suspects.begin(), verdict_.suspects.end(),
                     [](const Suspect& a, const Suspect& b) {
                       return std::tie(a.scope, a.bytes_per_second) < std::tie(b.scope, b.bytes_per_second);
                     });
    return std::move(verdict_);
  }

 private:
  bool is_bad(const LinkResult* result) const {
    return !result->bytes_per_second || is_slow(*result, verdict_, threshold_);
  }

  // Leaves out what another node has been blamed for.
  Results open_results(const Results& results, std::uint32_t rail) const {
    const auto blamed = [&](std::uint32_t node) {
      const auto found = node_charges_.find(node);
      return found != node_charges_.end() && found->second.rails.contains(rail);
    };
    Results open;
    std::ranges::copy_if(results, std::back_inserter(open), [&](const LinkResult* result) {
      return !blamed(result->from) && !blamed(result->to);
    });
    return open;
  }

  SuspectResults case_against(std::uint32_t node, std::uint32_t rail) const {
    SuspectResults charge{.rails = {rail}};
    const Results open = open_results(rails_[rail].by_node.at(node), rail);
    std::ranges::copy_if(open, std::back_inserter(charge.results),
                         [this](const auto* result) { return is_bad(result); });
    const auto mostly_bad = [&](std::uint32_t LinkResult::* end) {
      const auto bad = std::ranges::count(charge.results, node, end);
      return bad >= 2 && static_cast<double>(bad) >=
                             kBlameShare * static_cast<double>(std::ranges::count(open, node, end));
    };
    charge.sending = mostly_bad(&LinkResult::from);
    charge.receiving = mostly_bad(&LinkResult::to);
    return charge;
  }

  // The worst node first, since its results make its peers look bad too.
  void charge_nodes(std::uint32_t rail) {
    const double usual = *verdict_.usual_bytes_per_second[rail];
    std::vector<std::pair<double, std::uint32_t>> by_speed;
    for (const auto& [node, results] : rails_[rail].by_node) {
      double sum = 0;
      for (const double speed : speeds_of(results)) sum += std::min(speed, usual);
      by_speed.emplace_back(sum / static_cast<double>(results.size()), node);
    }
    std::ranges::sort(by_speed);
    for (const auto& [speed, node] : by_speed) {
      const SuspectResults charge = case_against(node, rail);
      if (charge.sending || charge.receiving) node_charges_[node].add(charge);
    }
  }

  void charge_pairs(std::uint32_t rail) {
    for (const LinkResult* result : open_results(rails_[rail].all, rail)) {
      if (!is_bad(result)) continue;
      pair_charges_[std::minmax(result->from, result->to)].add(
          {{rail}, {result}, result->from<result->to, result->from> result->to});
    }
  }

  bool blame_whole_rail(std::uint32_t rail) {
    std::vector<double> others;
    for (std::uint32_t other = 0; other < rails_.size(); ++other) {
      if (const auto& speed = verdict_.usual_bytes_per_second[other]; speed && other != rail)
        others.push_back(*speed);
    }
    const auto& own = verdict_.usual_bytes_per_second[rail];
    const auto usual = quantile(others, 0.5);
    if (rails_[rail].all.empty() || (own && !(usual && *own < threshold_ * *usual))) return false;
    SuspectResults charge{.rails = {rail}, .sending = true, .receiving = true};
    std::ranges::copy_if(rails_[rail].all, std::back_inserter(charge.results),
                         [&](const LinkResult* result) { return !own || !is_bad(result); });
    add_suspect(Scope::rail, {}, charge).usual_bytes_per_second = usual;
    return true;
  }

  // Where nodes are fast only within small groups, as under a congested spine, the slow speed is the usual
  // one.
  void blame_fabric(std::uint32_t rail) {
    const auto& usual = verdict_.usual_bytes_per_second[rail];
    const auto best = best_peer_speed(rails_[rail]);
    if (!usual || !best || *usual >= threshold_ * *best) return;
    SuspectResults charge{.rails = {rail}, .sending = true, .receiving = true};
    std::ranges::copy_if(rails_[rail].all, std::back_inserter(charge.results), [&](const LinkResult* result) {
      return !is_bad(result) && *result->bytes_per_second < threshold_ * *best;
    });
    add_suspect(Scope::fabric, {}, charge).usual_bytes_per_second = best;
  }

  std::size_t working_rails(std::uint32_t node) const {
    std::size_t count = 0;
    for (std::size_t rail = 0; rail < rails_.size(); ++rail) {
      if (verdict_.usual_bytes_per_second[rail] && rails_[rail].by_node.contains(node)) ++count;
    }
    return count;
  }

  Suspect& add_suspect(Scope scope, const std::vector<std::uint32_t>& nodes, const SuspectResults& charge) {
    Suspect& suspect = verdict_.suspects.emplace_back(Suspect{.scope = scope});
    for (const std::uint32_t node : nodes) suspect.nodes.push_back(test_.nodes.at(node));
    for (const std::uint32_t rail : charge.rails) suspect.rails.push_back(test_.rails.at(rail));
    if (charge.sending != charge.receiving)
      suspect.direction = charge.sending ? Direction::sending : Direction::receiving;
    const std::vector<double> speeds = speeds_of(charge.results);
    suspect.slow = speeds.size();
    suspect.failed = charge.results.size() - speeds.size();
    suspect.bytes_per_second = quantile(speeds, 0.5);
    suspect.usual_bytes_per_second = verdict_.usual_bytes_per_second[*charge.rails.begin()];
    const auto noted =
        std::ranges::find_if(charge.results, [](const auto* result) { return !result->note.empty(); });
    if (noted != charge.results.end()) suspect.note = (*noted)->note;
    return suspect;
  }

  const LinkTest& test_;
  double threshold_;
  std::vector<RailResults> rails_;
  std::map<std::uint32_t, SuspectResults> node_charges_;
  std::map<std::pair<std::uint32_t, std::uint32_t>, SuspectResults> pair_charges_;
  LinkVerdict verdict_;
};

}  // namespace

std::string_view to_string(Scope scope) {
  return EnumNames<Scope, 4>{{"node", "rail", "fabric", "pair"}}.name(scope);
}

std::string_view to_string(Direction direction) {
  return EnumNames<Direction, 3>{{"both", "sending", "receiving"}}.name(direction);
}

bool is_slow(const LinkResult& result, const LinkVerdict& verdict, double threshold) {
  const auto& usual = verdict.usual_bytes_per_second.at(result.rail);
  return result.bytes_per_second && usual && *result.bytes_per_second < threshold * *usual;
}

LinkVerdict blame_links(const LinkTest& test, double threshold) {
  return SuspectSearch(test, threshold).run();
}

}  // namespace verbena::fleet
