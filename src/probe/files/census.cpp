#include "probe/files/census.hpp"

#include <system_error>

namespace verbena::probe::files {

Census::Census(const std::vector<SourcePointer>& roots, const FolderIdentity& destination) {
  const auto has = [&roots](Kind kind) {
    return std::ranges::any_of(roots, [kind](const SourcePointer& root) { return root->entry.kind == kind; });
  };
  if (has(Kind::stream)) return;
  if (!has(Kind::folder)) {
    count({}, Walker(roots, destination));
    return;
  }
  try {
    thread_ = std::jthread(std::bind_front(&Census::count, this), Walker(roots, destination));
  } catch (const std::system_error&) {
    // Where threads are limited, the total stays unknown.
  }
}

void Census::count(const std::stop_token& stop, Walker walker) {
  while (const auto step = walker.next()) {
    if (stop.stop_requested()) return;
    if (step->failure || !step->left_out.empty() || step->source->entry.kind != Kind::file) continue;
    ++total_.files;
    total_.bytes += step->source->entry.size_bytes;
  }
  counted_ = true;
}

std::optional<Amount> Census::total() const { return counted_ ? std::optional(total_) : std::nullopt; }

}  // namespace verbena::probe::files
