#pragma once

#include <map>

#include "probe/files/crew.hpp"
#include "probe/files/link.hpp"

namespace verbena::probe::files {

// The client's end of a sealed connection: deliveries go up, and reports come down.
class Uplink {
 public:
  struct Sealed {
    std::uint64_t number = 0;
    std::byte* slot = nullptr;
    std::size_t size_bytes = 0;
    std::size_t content_bytes = 0;
  };

  // Calls the file service. It succeeds only if the server has the key.
  static Result<std::unique_ptr<Uplink>> open(Connection& connection, const Target& target, bool encrypt);

  const Terms& terms() const { return terms_; }
  std::uint64_t digest_seed() const { return secrets_.digest_seed; }

  bool has_room() const { return slots_.any_free(); }
  std::byte* take_slot() { return slots_.take(); }
  // Any thread may call this. The content is at the start of its message_buffer().
  Sealed seal(std::byte* slot, std::size_t content_bytes, const Delivery& delivery);
  void send(const Sealed& sealed);

  // Moves what it can without blocking, and gives the next report if one has come.
  Result<std::optional<Report>> poll();
  // Blocks until there may be something to do.
  Result<> rest(Crew& crew, Duration longest);
  bool is_sending() const { return flight_.size() > 0; }

  // What the files' content took, without the bytes that describe and seal it.
  Traffic traffic() const;

 private:
  Uplink(Connection& connection, const Secrets& secrets, Duration own_timeout, Duration peer_timeout);
  template <class Record>
  Result<Record> receive();
  Result<> finish_oldest();

  Connection& connection_;
  Secrets secrets_;
  Pulse pulse_;
  Terms terms_;
  transfer::Statistics before_;
  MonoTime start_ = mono_now();
  Slots slots_;
  Flight<std::byte*> flight_;
  std::atomic<std::uint64_t> sealed_count_ = 0;
  std::uint64_t sent_count_ = 0;
  std::uint64_t received_count_ = 0;
  std::map<std::uint64_t, Sealed> early_;  // sealed before one with a lower number was
  std::uint64_t content_bytes_ = 0;
  std::uint64_t chatter_bytes_ = 0;  // of small messages without content
};

// Scales `shares` so that they add up to `total`. A share of 0 stays 0.
void scale_to(std::uint64_t total, const std::vector<std::uint64_t*>& shares);

}  // namespace verbena::probe::files
