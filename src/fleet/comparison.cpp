#include "fleet/comparison.hpp"

#include <algorithm>
#include <iterator>

#include "base/text.hpp"

namespace verbena::fleet {
namespace {

using NodeIndexes = std::vector<std::uint32_t>;

NodeIndexes ascending(NodeIndexes nodes) {
  std::ranges::sort(nodes);
  return nodes;
}

// Its presence is the finding: there is no value to agree on.
bool is_flag(Property property) {
  return property == Property::unreadable || property == Property::errors ||
         property == Property::failed_check || property == Property::warning_check;
}

bool outlier_before(const Outlier& a, const Outlier& b) {
  if (a.property != b.property) return a.property < b.property;
  return natural_less(a.nodes.front(), b.nodes.front());
}

}  // namespace

// Joins what differs only in its subject, so that one node's eight old adapters are one line.
struct FactCounts::Verdicts {
  void add(const Question& question, const std::optional<std::string>& value, const Group& group,
           const std::optional<std::string>& majority = {}, std::size_t majority_nodes = 0) {
    const auto& [property, subject, cohort] = question;
    Outlier& outlier =
        joined
            .try_emplace({property, value, majority, ascending(group.nodes)},
                         Outlier{property, {}, {}, value, majority, majority_nodes, group.detail})
            .first->second;
    outlier.subjects.push_back(subject);
    outlier.majority_nodes = std::min(outlier.majority_nodes, majority_nodes);
  }

  std::map<std::tuple<Property, std::optional<std::string>, std::optional<std::string>, NodeIndexes>, Outlier>
      joined;
};

void FactCounts::add(std::uint32_t node, const NodeFacts& found) {
  nodes_.push_back(node);
  if (found.lists_all_devices) fully_listed_.push_back(node);
  for (const auto& [board, cohort] : found.cohorts_by_board) {
    std::string& known = cohorts_by_board_.try_emplace(board, cohort).first->second;
    known = std::min(known, cohort);  // so that the order of the nodes does not matter
  }
  for (const Fact& fact : found.facts) {
    const bool stray = !fact.board.empty();
    Questions& questions = stray ? strays_ : questions_;
    const auto question = std::tie(fact.property, fact.subject, stray ? fact.board : fact.cohort);
    auto answers = questions.find(question);
    if (answers == questions.end()) answers = questions.emplace(question, Answers()).first;
    Group& group = answers->second[fact.value];
    if (group.nodes.empty() || group.nodes.back() != node) group.nodes.push_back(node);
    if (const std::pair rank{fact.weight, -std::int64_t{node}}; rank > group.detail_rank) {
      group.detail_rank = rank;
      group.detail = fact.detail;
    }
  }
}

// Boards whose cohort no node tells are compared with one another.
FactCounts::Questions FactCounts::with_strays() const {
  Questions all = questions_;
  for (const auto& [question, answers] : strays_) {
    const auto& [property, subject, board] = question;
    const auto cohort = cohorts_by_board_.find(board);
    Answers& joined = all[{property, subject, cohort != cohorts_by_board_.end() ? cohort->second : ""}];
    for (const auto& [value, group] : answers) {
      NodeIndexes& nodes = joined.try_emplace(value, Group{.detail = group.detail}).first->second.nodes;
      nodes.insert(nodes.end(), group.nodes.begin(), group.nodes.end());
    }
  }
  return all;
}

void FactCounts::judge_rail(Verdicts& verdicts, const Question& question, const Group& present) const {
  Group absent;
  std::ranges::set_difference(ascending(fully_listed_), ascending(present.nodes),
                              std::back_inserter(absent.nodes));
  if (absent.nodes.empty()) return;
  // In a tie it is likelier that a rail was lost than gained.
  if (present.nodes.size() >= absent.nodes.size()) {
    verdicts.add(question, "missing", absent, "present", present.nodes.size());
  } else {
    verdicts.add(question, "extra", present, "absent", absent.nodes.size());
  }
}

void FactCounts::judge_flags(Verdicts& verdicts, const Question& question, const Answers& answers) const {
  for (const auto& [value, group] : answers) {
    const bool usual = 2 * group.nodes.size() > nodes_.size();
    if (!usual || std::get<Property>(question) != Property::warning_check)
      verdicts.add(question, value, group);
  }
}

void FactCounts::judge_values(Verdicts& verdicts, const Question& question, const Answers& answers) {
  std::optional<std::string> majority;
  std::size_t largest = 0;
  std::size_t known = 0;
  for (const auto& [value, group] : answers) {
    if (!value) continue;
    known += group.nodes.size();
    if (group.nodes.size() >= largest) majority = group.nodes.size() > largest ? value : std::nullopt;
    largest = std::max(largest, group.nodes.size());
  }
  for (const auto& [value, group] : answers) {
    // Where most nodes cannot tell, that is how this hardware is.
    if (value ? value == majority : group.nodes.size() > known) continue;
    verdicts.add(question, value, group, majority, majority ? largest : 0);
  }
}

Comparison FactCounts::compare(const std::vector<std::string>& names) const {
  Verdicts verdicts;
  for (const auto& [question, answers] : with_strays()) {
    if (const Property property = std::get<Property>(question); property == Property::rail) {
      judge_rail(verdicts, question, answers.begin()->second);
    } else if (is_flag(property)) {
      judge_flags(verdicts, question, answers);
    } else {
      judge_values(verdicts, question, answers);
    }
  }
  Comparison comparison{.nodes = nodes_.size()};
  for (auto& [key, outlier] : verdicts.joined) {
    for (const std::uint32_t node : std::get<NodeIndexes>(key)) outlier.nodes.push_back(names.at(node));
    std::ranges::sort(outlier.nodes, natural_less);
    std::ranges::sort(outlier.subjects, natural_less);
    (outlier.nodes.size() == nodes_.size() ? comparison.common : comparison.outliers)
        .push_back(std::move(outlier));
  }
  std::stable_sort(comparison.outliers.begin(), comparison.outliers.end(), outlier_before);
  return comparison;
}

}  // namespace verbena::fleet
