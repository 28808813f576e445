#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.hpp"
#include "base/reading.hpp"

namespace verbena {

// One path between two addresses, which all sockets share.
struct RdsConnection {
  std::string local;
  std::string remote;
  std::string transport;  // infiniband (RoCE too), tcp, loopback
  // up, connecting or down. A dump also tells disconnecting, resetting and error apart from down.
  std::string state;
  std::optional<unsigned> tos;
  std::uint64_t next_send_sequence = 0;
  std::uint64_t next_receive_sequence = 0;
};

struct RdsSocket {
  std::string local;  // "198.51.100.1:4000"; empty when it is not bound
  std::string remote;
  std::uint32_t send_buffer_bytes = 0;
  std::uint32_t receive_buffer_bytes = 0;
  std::uint64_t inode = 0;
};

// What a connection over RDMA has while it is up.
struct RdsIbPath {
  std::string local_gid;
  std::string remote_gid;
  unsigned service_level = 0;
  std::uint32_t max_send_wr = 0;
  std::uint32_t max_recv_wr = 0;
  std::uint32_t max_send_sge = 0;
  std::uint32_t max_mrs = 0;
};

struct RdsIbConnection {
  std::string local;
  std::string remote;
  unsigned tos = 0;
  std::optional<RdsIbPath> path;
};

// A message waits to be read by a program, to be sent, or to be acknowledged by the peer.
enum class RdsQueue : std::uint8_t { receive, send, retransmit };
inline std::string_view to_string(RdsQueue queue) {
  return EnumNames<RdsQueue, 3>{{"receive", "send", "retransmit"}}.name(queue);
}

struct RdsMessage {
  RdsQueue queue = RdsQueue::receive;
  std::string local;  // "198.51.100.1:4000"
  std::string remote;
  std::uint64_t sequence = 0;
  std::uint64_t size_bytes = 0;
};

inline constexpr std::size_t kMostRdsMessages = 100'000;

struct RdsCounter {
  std::string name;
  std::uint64_t value = 0;
};

// A device that RDS can use, and the local addresses that it has connected from.
struct RdsDevice {
  std::string name;
  std::vector<std::string> addresses;
};

// Without the rds module every list is known and empty.
struct RdsState {
  Reading<bool> loaded;
  Reading<std::vector<RdsConnection>> connections;
  Reading<std::vector<RdsSocket>> sockets;
  Reading<std::vector<RdsIbConnection>> ib_connections;
  Reading<std::vector<RdsCounter>> counters;
  Reading<std::vector<RdsMessage>> messages;
  std::vector<RdsDevice> devices;   // from a dump; a running kernel does not list them
  std::optional<Error> incomplete;  // why the lists may be short

  void add_message(RdsMessage message) {
    if (messages->size() < kMostRdsMessages) {
      messages->push_back(std::move(message));
    } else if (!incomplete) {
      incomplete = Error{Cause::failed, "only the first " + std::to_string(kMostRdsMessages) +
                                            " waiting messages are listed"};
    }
  }

  static RdsState not_loaded() {
    return {false,
            std::vector<RdsConnection>(),
            std::vector<RdsSocket>(),
            std::vector<RdsIbConnection>(),
            std::vector<RdsCounter>(),
            std::vector<RdsMessage>()};
  }
  static RdsState unknown(const Error& reason) { return {reason, reason, reason, reason, reason, reason}; }
};

}  // namespace verbena
