#include "collect/rds/rds_info.hpp"

#include <arpa/inet.h>
#include <linux/rds.h>

#include <cerrno>
#include <cstring>
#include <tuple>
#include <vector>

#include "model/endpoint.hpp"
#include "os/netlink.hpp"

namespace verbena {
namespace {

// `least_bytes` allows for older kernels, whose records lack the last fields; those read as 0.
template <class Record>
Result<std::vector<Record>> rds_records(const Result<RdsRecords>& answer,
                                        std::size_t least_bytes = sizeof(Record)) {
  std::vector<Record> records;
  // An option exists only while the transport that serves it is loaded, or with IPv6.
  if (!answer && answer.error().errno_value == ENOPROTOOPT) return records;
  VERBENA_TRY(answer);
  const std::size_t step = answer->record_bytes;
  if (step < least_bytes || answer->bytes.size() % step != 0) {
    return fail(Cause::malformed, "RDS gives records of an unknown size, " + std::to_string(step) + " bytes");
  }
  for (std::size_t at = 0; at < answer->bytes.size(); at += step) {
    std::memcpy(&records.emplace_back(), answer->bytes.data() + at, std::min(step, sizeof(Record)));
  }
  return records;
}

// By value, since the records are packed.
template <class Address>
std::string rds_address(Address address) {
  return format_ip_address(raw_bytes_of(address));
}

template <class Array>
std::string rds_text(const Array& bytes) {
  return std::string(NetlinkAttribute{0, raw_bytes_of(bytes)}.text());
}

template <class Record>
RdsConnection to_connection(const Record& record) {
  const bool up = (record.flags & RDS_INFO_CONNECTION_FLAG_CONNECTED) != 0;
  const bool connecting = (record.flags & RDS_INFO_CONNECTION_FLAG_CONNECTING) != 0;
  const char* otherwise = connecting ? "connecting" : "down";
  RdsConnection connection{rds_address(record.laddr),
                           rds_address(record.faddr),
                           rds_text(record.transport),
                           up ? "up" : otherwise,
                           std::nullopt,
                           record.next_tx_seq,
                           record.next_rx_seq};
  if constexpr (requires { record.tos; }) connection.tos = unsigned{record.tos};
  return connection;
}

template <class Record>
RdsIbConnection to_ib_connection(const Record& record) {
  RdsIbConnection connection{rds_address(record.src_addr), rds_address(record.dst_addr), record.tos};
  const std::string local_gid = format_ip_address(raw_bytes_of(record.src_gid));
  // For a connection that is down the kernel clears the GIDs, and leaves the other fields unset.
  if (local_gid == "::") return connection;
  connection.path = {local_gid,          format_ip_address(raw_bytes_of(record.dst_gid)),
                     record.sl,          record.max_send_wr,
                     record.max_recv_wr, record.max_send_sge,
                     record.rdma_mr_max};
  return connection;
}

template <class Record>
RdsSocket to_socket(const Record& record) {
  const auto endpoint = [](const std::string& address, std::uint16_t port) {
    return port == 0 ? "" : format_host_port(address, ntohs(port));
  };
  return {endpoint(rds_address(record.bound_addr), record.bound_port),
          endpoint(rds_address(record.connected_addr), record.connected_port), record.sndbuf, record.rcvbuf,
          record.inum};
}

// The IPv6 options repeat the IPv4 entries, as mapped addresses and with fewer fields.
template <class Entry, class Ipv4, class Ipv6, class Convert>
Result<std::vector<Entry>> both_families(const Result<std::vector<Ipv4>>& ipv4,
                                         const Result<std::vector<Ipv6>>& ipv6, const Convert& convert) {
  VERBENA_TRY(ipv4);
  VERBENA_TRY(ipv6);
  std::vector<Entry> entries;
  for (const Ipv4& record : *ipv4) entries.push_back(convert(record));
  for (const Ipv6& record : *ipv6) {
    if (Entry entry = convert(record); entry.local.find('.') == std::string::npos) {
      entries.push_back(std::move(entry));
    }
  }
  return entries;
}

template <class Record>
Result<> add_rds_messages(const Result<RdsRecords>& answer, RdsQueue queue, RdsState& state) {
  VERBENA_ASSIGN(const auto records, rds_records<Record>(answer, offsetof(Record, tos)));
  for (const Record& record : records) {
    state.add_message({queue, format_host_port(rds_address(record.laddr), ntohs(record.lport)),
                       format_host_port(rds_address(record.faddr), ntohs(record.fport)), record.seq,
                       record.len});
  }
  return {};
}

// The IPv6 option lists both families. The IPv4 one, which gives 0.0.0.0 for the addresses of outgoing
// messages, serves a kernel without IPv6.
Result<> read_rds_messages(const RdsQuery& query, RdsState& state) {
  state.messages = std::vector<RdsMessage>();
  for (const auto& [queue, ipv6, ipv4] :
       {std::tuple(RdsQueue::receive, RDS6_INFO_RECV_MESSAGES, RDS_INFO_RECV_MESSAGES),
        {RdsQueue::send, RDS6_INFO_SEND_MESSAGES, RDS_INFO_SEND_MESSAGES},
        {RdsQueue::retransmit, RDS6_INFO_RETRANS_MESSAGES, RDS_INFO_RETRANS_MESSAGES}}) {
    const auto answer = query(ipv6);
    if (!answer && answer.error().errno_value == ENOPROTOOPT) {
      VERBENA_TRY(add_rds_messages<rds_info_message>(query(ipv4), queue, state));
    } else {
      VERBENA_TRY(add_rds_messages<rds6_info_message>(answer, queue, state));
    }
  }
  return {};
}

Result<std::vector<RdsCounter>> read_rds_counters(const RdsQuery& query) {
  VERBENA_ASSIGN(const auto records, rds_records<rds_info_counter>(query(RDS_INFO_COUNTERS)));
  std::vector<RdsCounter> counters;
  counters.reserve(records.size());
  for (const rds_info_counter& record : records) counters.push_back({rds_text(record.name), record.value});
  return counters;
}

}  // namespace

RdsState read_rds_info(const RdsQuery& query, std::uint64_t own_inode) {
  RdsState state{.loaded = true};
  state.connections = both_families<RdsConnection>(
      rds_records<rds_info_connection>(query(RDS_INFO_CONNECTIONS), offsetof(rds_info_connection, tos)),
      rds_records<rds6_info_connection>(query(RDS6_INFO_CONNECTIONS)),
      [](const auto& record) { return to_connection(record); });
  state.sockets = both_families<RdsSocket>(rds_records<rds_info_socket>(query(RDS_INFO_SOCKETS)),
                                           rds_records<rds6_info_socket>(query(RDS6_INFO_SOCKETS)),
                                           [](const auto& record) { return to_socket(record); });
  if (state.sockets)
    std::erase_if(*state.sockets, [&](const RdsSocket& one) { return one.inode == own_inode; });
  state.ib_connections = both_families<RdsIbConnection>(
      rds_records<rds_info_rdma_connection>(query(RDS_INFO_IB_CONNECTIONS),
                                            offsetof(rds_info_rdma_connection, tos)),
      rds_records<rds6_info_rdma_connection>(query(RDS6_INFO_IB_CONNECTIONS),
                                             offsetof(rds6_info_rdma_connection, tos)),
      [](const auto& record) { return to_ib_connection(record); });
  state.counters = read_rds_counters(query);
  if (const auto listed = read_rds_messages(query, state); !listed) state.messages = listed.error();
  return state;
}

}  // namespace verbena
