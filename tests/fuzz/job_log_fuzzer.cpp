// Reads any bytes as a job's logs, and explains them with and without the records of two nodes.
#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <string>

#include "base/document.hpp"
#include "base/text.hpp"
#include "explain/inquiry.hpp"
#include "explain/log/log_reader.hpp"
#include "render/explain/explain.hpp"

namespace verbena::explain {
namespace {

constexpr WallTime kNow{std::chrono::seconds(1'769'829'120)};

void require(bool holds) {
  if (!holds) std::abort();
}

NodeRecord node_named(const std::string& name, unsigned number) {
  const Gid gid{3, "0000:0000:0000:0000:0000:ffff:c633:640" + std::to_string(number), GidType::roce_v2};
  NodeRecord node{
      .name = name, .is_local = number == 1, .state = StateRecord{kNow}, .history = history::Report()};
  node.state->ports.push_back(
      {"mlx5_0", 1, true, true, PortState::active, number, 1024 * number, std::vector{gid}});
  node.history->timeline = {{kNow, "port", "mlx5_1", 1, "state", "down", "was active"},
                            {kNow, "counter", "mlx5_0", 1, "duplicate_requests", "rose", "", {}, 7}};
  return node;
}

void check(const Explanation& explanation) {
  require(!explanation.verdict || (!explanation.evidence.empty() && !explanation.verdict->remedy.empty()));
  std::string text = render_text(explanation, {}, 80);
  std::erase(text, '\n');
  require(printable(text) == text);
  require(parse_json(render_json(explanation)).has_value());
  require(render_html(explanation).find("<script") == std::string::npos);
}

// A NUL starts another file, and the length chooses whether the first lies across the end of a window.
void fuzz(std::string_view bytes) {
  Inquiry inquiry;
  for (std::string_view rest = bytes; !rest.empty() && inquiry.log.files.size() < 4;) {
    LogReader reader(inquiry.log, {.name = "log", .written = kNow, .utc_offset = std::chrono::hours(9)});
    if (bytes.size() % 16 == 0) reader.feed(std::string(std::size_t{144} * 1024 - bytes.size() / 2, '\n'));
    reader.feed(take_until(rest, '\0'));
    if (bytes.size() % 16 == 0) reader.feed(std::string(std::size_t{16} * 1024, 'x'));
    reader.finish();
  }
  check(explain(inquiry));
  inquiry.nodes = {node_named("n1", 1), node_named("n2", 2)};
  check(explain(inquiry));
}

}  // namespace
}  // namespace verbena::explain

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  verbena::explain::fuzz({reinterpret_cast<const char*>(data), size});
  return 0;
}
