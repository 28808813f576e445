#include "probe/files/digest.hpp"

#include <xxhash.h>
// Where the library can pick the processor's widest vectors, this header points its functions there.
#ifdef VERBENA_XXH_DISPATCH
#include <xxh_x86dispatch.h>
#endif

namespace verbena::probe::files {

Digest digest_of(Bytes bytes, std::uint64_t seed) {
  XXH128_canonical_t canonical;
  XXH128_canonicalFromHash(&canonical, XXH3_128bits_withSeed(bytes.data(), bytes.size(), seed));
  return std::bit_cast<Digest>(canonical);
}

FileChecksum::FileChecksum() : state_(XXH3_createState(), XXH3_freeState) {
  if (!state_) throw std::bad_alloc();
  XXH3_64bits_reset(static_cast<XXH3_state_t*>(state_.get()));
}

void FileChecksum::add(std::uint64_t offset, Bytes bytes) {
  Condition::Lock lock(mutex_);
  turn_.wait(lock, [&] { return abandoned_ || next_offset_ == offset; });
  if (abandoned_) return;
  XXH3_64bits_update(static_cast<XXH3_state_t*>(state_.get()), bytes.data(), bytes.size());
  next_offset_ += bytes.size();
  turn_.notify_all();
}

void FileChecksum::add_zeros(std::uint64_t offset, std::uint64_t size_bytes) {
  const std::vector<std::byte> zeros(std::min<std::uint64_t>(size_bytes, 256 * kKiB));
  for (std::uint64_t done = 0; done < size_bytes; done += zeros.size())
    add(offset + done, std::span(zeros).first(std::min<std::uint64_t>(zeros.size(), size_bytes - done)));
}

void FileChecksum::abandon() {
  const std::lock_guard lock(mutex_);
  abandoned_ = true;
  turn_.notify_all();
}

std::uint64_t FileChecksum::value() {
  const std::lock_guard lock(mutex_);
  return XXH3_64bits_digest(static_cast<XXH3_state_t*>(state_.get()));
}

}  // namespace verbena::probe::files
