// Hostlists, times, and the pairwise and history documents that `fleet` reads, through to the page.
#include <cstdint>
#include <cstdlib>

#include "fleet/hostlist.hpp"
#include "history/query.hpp"
#include "render/fleet/report.hpp"
#include "store/fleet/history_answer.hpp"
#include "store/fleet/links_file.hpp"

namespace {

using namespace verbena;

void render_all(const Node& document) {
  fleet::Report report{.threshold = 0.7};
  if (auto test = fleet::decode_links(document)) report.add_links("file", std::move(*test));
  if (const auto answer = fleet::decode_history_answer(document)) {
    std::vector<fleet::JobRail> rails;
    for (const history::Period& port : answer->ports) rails.push_back({"node", port});
    report.job = {.nodes = {"node"}, .rails = fleet::rank_rails(rails, report.threshold)};
  }
  if (fleet::render_html(report).find("<script") != std::string::npos ||
      fleet::render_text(report, {}).find('\x1b') != std::string::npos ||
      !parse_json(fleet::render_json(report))) {
    std::abort();
  }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  const std::string_view text(reinterpret_cast<const char*>(data), size);
  if (const auto document = parse_json(text)) render_all(*document);
  if (const auto names = fleet::expand_hostlist(text); names && names->size() < 1000)
    fleet::compress_hostlist(*names);
  static_cast<void>(history::parse_time(text, WallTime(std::chrono::seconds(1'769'829'120))));
  return 0;
}
