#include "store/fleet/history_answer.hpp"

#include <algorithm>

#include "model/snapshot_schema.hpp"
#include "store/codec.hpp"
#include "store/fleet/format.hpp"

namespace verbena {

template <>
struct Codec<history::Period> {
  static Result<> decode(const Node& node, history::Period& period) {
    constexpr double kMostSeconds = 1e9;
    constexpr double kMostPerSecond = 1e20;
    FieldDecoder field(node);
    double seconds = 0;
    field("seconds", seconds);
    field("device", period.device);
    field("port", period.port);
    field("state", period.state);
    field("jobs", period.jobs);
    period.length = from_seconds(std::clamp(seconds, 0.0, kMostSeconds));
    for (const history::Figure figure : history::kFigures) {
      std::optional<double> mean;
      std::optional<double> peak;
      field(to_string(figure), mean);
      field("peak_" + std::string(to_string(figure)), peak);
      if (mean && (*mean < 0 || *mean > kMostPerSecond)) return node.reject("a rate is out of range");
      if (mean) period.levels[figure] = history::Level{*mean, peak.value_or(*mean)};
    }
    return field.status;
  }
};

namespace {

Result<> decode_pods(const Node& node, PodsByJob& pods) {
  VERBENA_TRY(expect_kind(node, Node::Kind::object));
  VERBENA_TRY(
      DecodeBudget::spend(node, node.items.size() * (sizeof(PodsByJob::value_type) + 3 * kAllocationBytes)));
  for (const Node& item : node.items) VERBENA_TRY(verbena::decode(item, pods[std::string(item.key)]));
  return {};
}

}  // namespace

Result<fleet::HistoryAnswer> fleet::decode_history_answer(const Node& document) {
  VERBENA_TRY(check_format(document, "history", 1, {"ports"}));
  const DecodeBudget budget(document);
  HistoryAnswer answer;
  FieldDecoder field(document);
  field("host", answer.host);
  field("ports", answer.ports);
  field("problems", answer.problems);
  field("off_fabric_ports", answer.off_fabric_ports);
  if (const Node* pods = field.status ? document.find("pods") : nullptr)
    field.status = decode_pods(*pods, answer.pods);
  if (!field.status) return fail(field.status.error().within("damaged history"));
  return answer;
}

}  // namespace verbena
