#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <tuple>
#include <vector>

#include "fleet/node_facts.hpp"

namespace verbena::fleet {

// Nodes that share one way of differing from the rest.
struct Outlier {
  Property property = Property::kernel;
  std::vector<std::string> subjects;
  std::vector<std::string> nodes;
  std::optional<std::string> value;     // none where it could not be read
  std::optional<std::string> majority;  // none for errors and checks, and where the largest groups tie
  std::size_t majority_nodes = 0;
  std::string detail;  // of one of the nodes
};

struct Comparison {
  std::size_t nodes = 0;
  std::vector<Outlier> outliers;
  std::vector<Outlier> common;  // failed checks and errors that every node has
};

// Counts nodes by the values that they have. It keeps four bytes of each fact, so a node's facts need not be
// kept.
class FactCounts {
 public:
  // Nodes may come in any order; each index comes once.
  void add(std::uint32_t node, const NodeFacts& found);
  bool empty() const { return nodes_.empty(); }
  // `names` is indexed by node.
  Comparison compare(const std::vector<std::string>& names) const;

 private:
  struct Group {
    std::vector<std::uint32_t> nodes;
    std::string detail;
    std::pair<double, std::int64_t> detail_rank{-1, 0};
  };
  using Question = std::tuple<Property, std::string, std::string>;  // with the subject and the cohort
  using Answers = std::map<std::optional<std::string>, Group>;
  using Questions = std::map<Question, Answers, std::less<>>;
  struct Verdicts;

  Questions with_strays() const;
  void judge_rail(Verdicts& verdicts, const Question& question, const Group& present) const;
  void judge_flags(Verdicts& verdicts, const Question& question, const Answers& answers) const;
  static void judge_values(Verdicts& verdicts, const Question& question, const Answers& answers);

  Questions questions_;
  Questions strays_;  // with a board in place of the cohort, which a later node may tell
  std::map<std::string, std::string> cohorts_by_board_;
  std::vector<std::uint32_t> nodes_;
  std::vector<std::uint32_t> fully_listed_;
};

}  // namespace verbena::fleet
