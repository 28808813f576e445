#include "collect/resources/tcp_reader.hpp"

#include <linux/netlink.h>

#include <algorithm>
#include <utility>

#include "base/text.hpp"
#include "collect/namespaces/namespace_list.hpp"

namespace verbena {
namespace {

// Logs, heartbeats and rendezvous stay below this, and no collective does.
constexpr double kLeastTcpBytesPerSecond = 1e6;
// Fewer than a sender needs for that, even of jumbo frames.
constexpr double kQuietSegmentsPerSecond = 50;

std::optional<std::uint64_t> segments_sent(const std::string& snmp_path) {
  const std::string text = Root().read(snmp_path).value_or("");
  std::vector<std::string_view> names;
  for (const std::string_view line : split_lines(text)) {
    if (!line.starts_with("Tcp:")) continue;
    const auto words = split_words(line);
    const auto column = static_cast<std::size_t>(std::ranges::find(names, "OutSegs") - names.begin());
    if (column < names.size() && column < words.size()) return parse_uint(words[column]);
    names = words;
  }
  return std::nullopt;
}

TcpSender sum_of_sockets(const std::vector<const TcpSocket*>& sockets) {
  TcpSender sender{.connections = static_cast<std::uint32_t>(sockets.size())};
  std::map<std::string_view, std::uint64_t> by_peer;
  for (const TcpSocket* socket : sockets) {
    sender.sent_bytes += socket->sent_bytes;
    by_peer[socket->peer] += socket->sent_bytes;
  }
  sender.busiest_peer =
      std::ranges::max_element(by_peer, {}, [](const auto& entry) { return entry.second; })->first;
  return sender;
}

}  // namespace

Result<> TcpReader::read_namespace(const NetNamespace* entry, const std::string& snmp_path,
                                   Baseline& baseline, MonoTime deadline,
                                   std::vector<TcpSocket>& sent) const {
  // Listing walks the kernel's whole table of sockets, which a namespace that was quiet is spared.
  const auto before = std::exchange(baseline.segments, segments_sent(snmp_path));
  if (read_at_ && before && baseline.segments &&
      static_cast<double>(*baseline.segments - *before) <
          kQuietSegmentsPerSecond * to_seconds(mono_now() - *read_at_)) {
    baseline.segments = before;
    return {};
  }
  std::vector<TcpSocket> sockets;
  const auto list = [&]() -> Result<> {
    VERBENA_ASSIGN(NetlinkSocket channel, NetlinkSocket::open(NETLINK_SOCK_DIAG));
    VERBENA_ASSIGN(sockets, read_tcp_sockets(channel, deadline));
    return {};
  };
  VERBENA_TRY(entry != nullptr ? entry->run(list) : list());
  auto earlier = std::exchange(baseline.sockets, {});
  for (TcpSocket& socket : sockets) {
    baseline.sockets[socket.cookie] = socket.sent_bytes;
    socket.sent_bytes -= std::min(socket.sent_bytes, earlier[socket.cookie]);
    if (socket.sent_bytes > 0) sent.push_back(std::move(socket));
  }
  return {};
}

void TcpReader::read_other_namespaces(MonoTime deadline, std::vector<TcpSocket>& sent) {
  const auto own = NetNamespace::at("/proc/self/ns/net");
  if (!own || !NetNamespace::may_enter_any() || !has_gpu_driver(host_)) return;
  const Root processes = root_with_own_pids(host_);
  auto before = std::exchange(others_, {});
  for (const ListedNamespace& listed : list_net_namespaces(processes).namespaces) {
    const std::uint64_t inode = listed.handle.inode();
    if (inode == own->inode() || listed.processes.empty()) continue;
    const std::string snmp_path = processes.locate("/proc/" + listed.processes.front() + "/net/snmp");
    // One that cannot be read has just ended.
    if (read_namespace(&listed.handle, snmp_path, before[inode], deadline, sent))
      others_.insert(before.extract(inode));
  }
}

std::vector<TcpSender> TcpReader::name_senders(const std::vector<TcpSocket>& sent, ProcessReader& processes,
                                               double least_bytes) {
  std::vector<TcpSender> senders;
  const auto add = [&](TcpSender sender, const std::vector<std::uint32_t>& pids) {
    const auto with_gpu =
        std::ranges::find_if(pids, [this](std::uint32_t pid) { return owners_.has_gpu_open(pid); });
    sender.has_gpu = with_gpu != pids.end();
    sender.owner = processes.read(sender.has_gpu ? *with_gpu : pids.front()).owner;
    senders.push_back(std::move(sender));
  };
  std::map<std::uint64_t, std::vector<const TcpSocket*>> by_cgroup;
  for (const TcpSocket& socket : sent) by_cgroup[socket.cgroup_id].push_back(&socket);
  std::set<std::uint64_t> nameless;
  for (const auto& [id, sockets] : by_cgroup) {
    TcpSender sender = sum_of_sockets(sockets);
    if (static_cast<double>(sender.sent_bytes) < least_bytes) continue;
    if (const auto pids = owners_.in_cgroup(id); !pids.empty()) {
      add(std::move(sender), pids);
    } else {
      for (const TcpSocket* socket : sockets) nameless.insert(socket->inode);
    }
  }
  if (nameless.empty()) return senders;
  const auto pids = owners_.by_inode(nameless);
  std::map<std::uint32_t, std::vector<const TcpSocket*>> by_pid;
  for (const TcpSocket& socket : sent) {
    if (const auto pid = pids.find(socket.inode); pid != pids.end()) by_pid[pid->second].push_back(&socket);
  }
  for (const auto& [pid, sockets] : by_pid) {
    TcpSender sender = sum_of_sockets(sockets);
    if (static_cast<double>(sender.sent_bytes) >= least_bytes) add(std::move(sender), {pid});
  }
  return senders;
}

Reading<TcpTraffic> TcpReader::read(ProcessReader& processes, MonoTime deadline) {
  VERBENA_TRY(check_tcp_diag(host_));
  std::vector<TcpSocket> sent;
  if (const auto read = read_namespace(nullptr, "/proc/net/snmp", own_, deadline, sent); !read) {
    read_at_.reset();
    return read.error().within("who sends over TCP is unknown");
  }
  read_other_namespaces(deadline, sent);
  std::uint64_t all_bytes = 0;
  for (const TcpSocket& socket : sent) all_bytes += socket.sent_bytes;
  TcpTraffic traffic{mono_now()};
  if (const auto before = std::exchange(read_at_, traffic.time)) {
    traffic.interval = traffic.time - *before;
    traffic.senders = name_senders(sent, processes, kLeastTcpBytesPerSecond * to_seconds(*traffic.interval));
  } else if (static_cast<double>(all_bytes) < kLeastTcpBytesPerSecond) {
    // Nobody has ever sent much, which needs no second reading.
    traffic.interval = Duration();
  }
  return traffic;
}

}  // namespace verbena
