#include "probe/files/link.hpp"

#include <sys/mman.h>

#include "probe/files/crew.hpp"

namespace verbena::probe::files {
namespace {

// Enough for eight rails to have several messages each.
constexpr std::size_t kMostSlots = 32;
constexpr std::size_t kLeastPinnedSlots = 4;

}  // namespace

// Registering a slot once saves more than a deeper queue gains, so a memlock limit decides their number.
Slots::Slots(Connection& connection, Use use) : connection_(connection) {
  constexpr std::size_t kBytes = kMostSlots * kMessageBytes;
  void* start = mmap(nullptr, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start == MAP_FAILED) throw std::bad_alloc();
  // Huge pages make both copying and registering cheaper.
  madvise(start, kBytes, MADV_HUGEPAGE);
  memory_ = {static_cast<std::byte*>(start), kBytes};
  std::size_t count = std::clamp<std::size_t>(2 * Crew::usual_size(), 8, kMostSlots);
  for (std::size_t tried = kMostSlots; connection.path() && tried >= kLeastPinnedSlots; tried /= 2) {
    const auto pinned = memory_.first(tried * kMessageBytes);
    if (use == Use::sending ? connection.register_send_buffer(pinned) : connection.register_buffer(pinned)) {
      count = tried;
      break;
    }
  }
  while (count > 0) free_.push_back(memory_.data() + --count * kMessageBytes);
}

Slots::~Slots() {
  if (!connection_.unregister_buffer(memory_)) connection_.abort("a buffer was still in use");
  munmap(memory_.data(), memory_.size());
}

std::byte* Slots::take() {
  std::byte* slot = free_.back();
  free_.pop_back();
  return slot;
}

Pulse::Pulse(Duration own_timeout, Duration peer_timeout)
    : timeout_(own_timeout),
      interval_(
          std::clamp<Duration>(peer_timeout / 4, std::chrono::milliseconds(10), std::chrono::seconds(1))) {}

Result<> Pulse::check() const {
  if (silence() < timeout_) return {};
  return fail(Cause::timed_out, "timed out: nothing moved for " + format_duration(timeout_));
}

Result<std::optional<std::size_t>> look_for_message(Connection& connection, Duration patience) {
  const auto size = connection.next_size(mono_now() + patience);
  if (size) return *size;
  if (size.error().code == transfer::Code::timed_out) return std::nullopt;
  return fail(size.error());
}

}  // namespace verbena::probe::files
