#include "probe/pipeline.hpp"

#include <sys/mman.h>
#include <xxhash.h>

#include <cerrno>
#include <cstring>

#include "base/units.hpp"

namespace verbena::probe {

Result<std::unique_ptr<Pipeline>> Pipeline::make(Connection& connection, std::size_t bytes, Use use) {
  void* start = mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) return fail(errno_error(ENOMEM, "a buffer of " + format_bytes(bytes)));
  // Huge pages make both copying and registering cheaper.
  madvise(start, bytes, MADV_HUGEPAGE);
  std::unique_ptr<Pipeline> made(new Pipeline(connection, {static_cast<std::byte*>(start), bytes}));
  static_cast<void>(use == Use::sending ? connection.register_send_buffer(made->memory_)
                                        : connection.register_buffer(made->memory_));
  return made;
}

Pipeline::~Pipeline() {
  cancel_all();
  if (!connection_.unregister_buffer(memory_)) connection_.abort("a buffer was still in use");
  munmap(memory_.data(), memory_.size());
}

Result<std::size_t> Pipeline::finish_oldest() {
  const transfer::Request oldest = requests_.front();
  requests_.pop_front();
  VERBENA_ASSIGN(const std::size_t size, connection_.wait(oldest));
  return size;
}

Result<> Pipeline::finish_all() {
  while (!requests_.empty()) VERBENA_TRY(finish_oldest());
  return {};
}

// The newest first, so that none takes the place of one that is cancelled.
void Pipeline::cancel_all() {
  for (; !requests_.empty(); requests_.pop_back()) {
    connection_.cancel(requests_.back());
    static_cast<void>(connection_.wait(requests_.back()));
  }
}

void fill_with_pattern(std::span<std::byte> memory, std::uint64_t seed) {
  constexpr std::uint64_t kOddStep = 0x9e3779b97f4a7c15;
  std::uint64_t word = XXH3_64bits(&seed, sizeof seed) | 1;
  std::byte* at = memory.data();
  std::size_t left = memory.size();
  for (; left >= sizeof word; left -= sizeof word, at += sizeof word, word += kOddStep) {
    std::memcpy(at, &word, sizeof word);
  }
  std::memcpy(at, &word, left);
}

std::uint64_t checksum_of(Bytes bytes) { return XXH3_64bits(bytes.data(), bytes.size()); }

}  // namespace verbena::probe
