#include "probe/files/tar_watch.hpp"

#include <algorithm>
#include <optional>

#include "base/text.hpp"

namespace verbena::probe::files {
namespace {

constexpr std::size_t kTarBlockBytes = 512;

// Octal digits, or GNU's base 256 for 8 GiB and more.
std::optional<std::uint64_t> tar_size(std::string_view field) {
  if (field.front() != '\x80') return parse_uint(take_until(field, '\0'), 8);
  std::uint64_t size = 0;
  for (const char byte : field.substr(1)) size = size << 8U | static_cast<unsigned char>(byte);
  return size;
}

}  // namespace

void TarWatch::add(std::string_view bytes) {
  while (following_ && !bytes.empty()) {
    const std::uint64_t skipped = std::min<std::uint64_t>(content_left_, bytes.size());
    content_left_ -= skipped;
    const std::string_view part = bytes.substr(skipped, kTarBlockBytes - block_.size());
    bytes.remove_prefix(skipped + part.size());
    block_ += part;
    if (block_.size() == kTarBlockBytes) take_header();
  }
}

// The block of zeros that ends an archive is no header either.
void TarWatch::take_header() {
  const std::string_view header = block_;
  const auto size = tar_size(header.substr(124, 12));
  following_ = header.substr(257, 5) == "ustar" && size;
  has_header_ = true;
  content_left_ = (size.value_or(0) + kTarBlockBytes - 1) / kTarBlockBytes * kTarBlockBytes;
  block_.clear();
}

}  // namespace verbena::probe::files
