#pragma once

#include "probe/files/crew.hpp"
#include "probe/files/link.hpp"

namespace verbena::probe::files {

// The server's end of a sealed connection.
class Downlink {
 public:
  struct Arrival {
    std::uint64_t number = 0;
    std::span<std::byte> sealed;
    bool exposed = false;  // the peer may be able to write there at any time
  };

  Downlink(Connection& connection, const Secrets& secrets, std::shared_ptr<Pulse> pulse);

  // The next message, if one has come whole. With `wait`, also if one is on its way.
  Result<std::optional<Arrival>> poll(bool wait);
  // Any thread may call this. The content is valid until that thread's next call, or the release.
  Result<Unpacked> open(const Arrival& arrival) const;
  void release(const Arrival& arrival) { slots_.give_back(arrival.sealed.data()); }

  // It never blocks, since the client may be waiting for a send of its own.
  Result<> send(std::string_view record);
  // Blocks until there may be something to do, when nothing is on its way.
  Result<> rest(Crew& crew);

 private:
  bool is_receiving() const { return receives_.size() > 0; }

  Connection& connection_;
  Secrets secrets_;
  std::shared_ptr<Pulse> pulse_;
  Slots slots_;
  Flight<std::byte*> receives_;
  Flight<std::vector<std::byte>> sends_;
  std::size_t unsent_bytes_ = 0;
  std::uint64_t sent_count_ = 0;
  std::uint64_t received_count_ = 0;
};

}  // namespace verbena::probe::files
