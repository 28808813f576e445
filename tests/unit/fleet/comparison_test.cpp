#include "fleet/comparison.hpp"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "base/text.hpp"

namespace verbena::fleet {
namespace {

using testing::ElementsAre;

std::vector<std::string> outlier_lines(const std::vector<NodeFacts>& digests, bool common = false) {
  FactCounts counts;
  std::vector<std::string> names;
  for (std::uint32_t node = 0; node < digests.size(); ++node) {
    counts.add(node, digests[node]);
    names.push_back(fmt::format("n{}", node));
  }
  const Comparison comparison = counts.compare(names);
  std::vector<std::string> lines;
  for (const Outlier& outlier : common ? comparison.common : comparison.outliers) {
    lines.push_back(fmt::format("{} {} {} vs {} on {}", join(outlier.nodes, ","), join(outlier.subjects, ","),
                                outlier.value.value_or("?"), outlier.majority.value_or("-"),
                                outlier.majority_nodes));
  }
  return lines;
}

NodeFacts firmware(std::optional<std::string> version, const std::string& cohort = {}) {
  return {{{Property::firmware, "d0", version, {}, cohort}, {Property::firmware, "d1", version, {}, cohort}}};
}

TEST(FactCounts, JoinsTheDevicesOfANodeIntoOneOutlier) {
  EXPECT_THAT(outlier_lines({firmware("2"), firmware("1"), firmware("2")}),
              ElementsAre("n1 d0,d1 1 vs 2 on 2"));
}

TEST(FactCounts, TakesNoSideInATie) {
  EXPECT_THAT(outlier_lines({firmware("2"), firmware("1")}),
              ElementsAre("n0 d0,d1 2 vs - on 0", "n1 d0,d1 1 vs - on 0"));
}

TEST(FactCounts, ComparesOnlyWithinACohort) {
  EXPECT_THAT(outlier_lines({firmware("28", "CX7"), firmware("28", "CX7"), firmware("20", "CX6")}),
              ElementsAre());
}

TEST(FactCounts, NeverTakesUnknownForAValue) {
  EXPECT_THAT(outlier_lines({firmware("2"), firmware({}), firmware("2")}),
              ElementsAre("n1 d0,d1 ? vs 2 on 2"));
  EXPECT_THAT(outlier_lines({firmware("2"), firmware({}), firmware({})}), ElementsAre());
}

TEST(FactCounts, CallsARailMissingOnlyWhereDevicesCouldBeListed) {
  const NodeFacts with{{{Property::rail, "d0", "present"}}};
  EXPECT_THAT(outlier_lines({with, with, {}, {.lists_all_devices = false}}),
              ElementsAre("n2 d0 missing vs present on 2"));
  EXPECT_THAT(outlier_lines({with, {}, {}}), ElementsAre("n0 d0 extra vs absent on 2"));
}

TEST(FactCounts, ReportsEveryFailedCheckButOnlyUnusualWarnings) {
  const NodeFacts failing{{{Property::failed_check, "node", "a"}, {Property::warning_check, "node", "b"}}};
  EXPECT_THAT(outlier_lines({failing, failing, {}}), ElementsAre("n0,n1 node a vs - on 0"));
  EXPECT_THAT(outlier_lines({failing, {}, {}}), ElementsAre("n0 node a vs - on 0", "n0 node b vs - on 0"));
  EXPECT_THAT(outlier_lines({failing, failing}), ElementsAre());
  EXPECT_THAT(outlier_lines({failing, failing}, true), ElementsAre("n0,n1 node a vs - on 0"));
}

}  // namespace
}  // namespace verbena::fleet
