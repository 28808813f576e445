// Whatever loads as a snapshot must be safe for every command that reads one, and must save and load again.
#include <cstdint>
#include <cstdlib>

#include "render/diff/diff.hpp"
#include "render/headroom/summary.hpp"
#include "render/status/status.hpp"
#include "store/snapshot_file.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace verbena;
  const auto snapshot = decode_snapshot(std::string_view(reinterpret_cast<const char*>(data), size));
  if (!snapshot) return 0;
  const auto again = decode_snapshot(encode_snapshot(*snapshot));
  if (!again || !parse_json(render_status_json(*snapshot, {}), kSnapshotLimits)) std::abort();
  const std::string text = render_status(*snapshot, {}, {}, 80) + render_status_verbose(*snapshot, {}) +
                           render_diff(diff_snapshots(*snapshot, *again), {}, true);
  if (text.find('\x1b') != std::string::npos) std::abort();
  return 0;
}
