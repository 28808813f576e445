#pragma once

#include <map>
#include <optional>
#include <vector>

#include "collect/resources/processes.hpp"
#include "collect/resources/socket_owners.hpp"
#include "collect/resources/tcp_sockets.hpp"
#include "os/net_namespace.hpp"

namespace verbena {

// Tells who has sent much over TCP since it was last asked. For one thread at a time.
class TcpReader {
 public:
  explicit TcpReader(const CollectOptions& options) : host_(options.root), owners_(options.root) {}

  Reading<TcpTraffic> read(ProcessReader& processes, MonoTime deadline);

 private:
  struct Baseline {
    std::optional<std::uint64_t> segments;           // that the namespace had sent
    std::map<std::uint64_t, std::uint64_t> sockets;  // the bytes that each had sent, by cookie
  };

  // Adds each socket of one namespace that has sent, with only its new bytes. `entry` is null for this one's
  // own.
  Result<> read_namespace(const NetNamespace* entry, const std::string& snmp_path, Baseline& baseline,
                          MonoTime deadline, std::vector<TcpSocket>& sent) const;
  void read_other_namespaces(MonoTime deadline, std::vector<TcpSocket>& sent);
  std::vector<TcpSender> name_senders(const std::vector<TcpSocket>& sent, ProcessReader& processes,
                                      double least_bytes);

  Root host_;
  SocketOwners owners_;
  std::optional<MonoTime> read_at_;
  Baseline own_;
  std::map<std::uint64_t, Baseline> others_;  // by inode
};

}  // namespace verbena
