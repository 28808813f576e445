#pragma once

#include <string>
#include <string_view>

#include "base/document.hpp"
#include "model/snapshot.hpp"

namespace verbena {

inline constexpr int kSnapshotFormat = 1;
inline constexpr DocumentLimits kSnapshotLimits{.bytes = 256 * kMiB, .depth = 32, .values = 8'000'000};

std::string encode_snapshot(const Snapshot& snapshot);
// A cut, foreign, newer or oversized snapshot is invalid input.
Result<Snapshot> decode_snapshot(std::string_view bytes);
Result<Snapshot> decode_snapshot(const Node& document);

// Atomic. Only the owner may read the file, since it names processes.
Result<> save_snapshot(const std::string& path, const Snapshot& snapshot);
// Errors start with the path.
Result<Snapshot> load_snapshot(const std::string& path);

}  // namespace verbena
