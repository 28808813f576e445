// Whatever loads as a snapshot must be safe for every command that reads one, and must save and load again.
#include <cstdint>
#include <cstdlib>

#include "derive/tracker.hpp"
#include "faults/judge.hpp"
#include "headroom/report.hpp"
#include "render/checks/check_report.hpp"
#include "render/diff/diff.hpp"
#include "render/status/status.hpp"
#include "store/snapshot_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace verbena;
  const auto snapshot = decode_snapshot(std::string_view(reinterpret_cast<const char*>(data), size));
  if (!snapshot) return 0;
  const auto again = decode_snapshot(encode_snapshot(*snapshot));
  const auto node = derive_node(*snapshot, {.for_caller = true});
  const Verdict verdict = judge(*node);
  const HeadroomReport headroom = headroom_report(*node, {});
  const StatusReport report{*node, verdict, headroom, problems_of(*node, verdict)};
  if (!again || !parse_json(render_status_json(report), kSnapshotLimits)) std::abort();
  const std::string text = render_status(report, {}, 80) + render_status_verbose(report, {}) +
                           render_check_summary(*node, verdict, {}) + render_check_table(*node, verdict, {}) +
                           render_diff(diff_snapshots(*snapshot, *again), {}, true);
  if (text.find('\x1b') != std::string::npos) std::abort();
  return 0;
}
