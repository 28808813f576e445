#include "vmcore/rds_walk.hpp"

#include "model/endpoint.hpp"
#include "vmcore/rds_counters.hpp"
#include "vmcore/rds_records.hpp"

namespace verbena::vmcore {
namespace {

// RDS_CONNECTION_HASH_ENTRIES. It is a macro and the table a plain variable, so BTF describes neither.
constexpr std::uint64_t kRdsBuckets = 4096;
constexpr std::size_t kMostRdsEntries = 200'000 + kMostRdsMessages;
constexpr std::uint64_t kRdsTcpPaths = 8;  // RDS_MPATH_WORKERS; the other transports have one

class RdsWalk {
 public:
  RdsWalk(Kernel& kernel, RdsState& state) : kernel_(kernel), state_(state) {}

  Result<> sockets() {
    VERBENA_ASSIGN(const Object scope, kernel_.scope("rds"));
    const Object head = scope.at("list_head", kernel_.symbol("rds_sock_list", "rds", "rds_conn_hash"));
    VERBENA_TRY(head["next"].number());
    state_.sockets = std::vector<RdsSocket>();
    state_.messages = std::vector<RdsMessage>();
    walk(head, "rds_sock", "rs_item", [&](const Object& one) { add_socket(one); });
    return {};
  }

  Result<> connections() {
    VERBENA_ASSIGN(const Object scope, kernel_.scope("rds"));
    VERBENA_ASSIGN(const Address table, kernel_.symbol("rds_conn_hash", "rds", "rds_conn_hash"));
    VERBENA_ASSIGN(const std::uint64_t step, scope.at("hlist_head", table).size());
    state_.connections = std::vector<RdsConnection>();
    state_.ib_connections = std::vector<RdsIbConnection>();
    for (std::uint64_t bucket = 0; bucket < kRdsBuckets; ++bucket) {
      walk(scope.at("hlist_head", table + bucket * step), "rds_connection", "c_hash_node",
           [&](const Object& one) { add_connection(one); });
    }
    return {};
  }

  Result<> devices() {
    VERBENA_ASSIGN(const bool loaded, kernel_.has("rds_rdma", "rds_ib_devices"));
    if (!loaded) return {};
    VERBENA_ASSIGN(const Object scope, kernel_.scope("rds_rdma"));
    const Object head = scope.at("list_head", kernel_.symbol("rds_ib_devices", "rds_rdma", "rds_ib_devices"));
    walk(head, "rds_ib_device", "list", [&](const Object& device) { add_device(device); });
    return {};
  }

  template <class T>
  bool keep(const Result<T>& result) {
    if (!result && !state_.incomplete) state_.incomplete = result.error().within("its lists are incomplete");
    return result.has_value();
  }

 private:
  // Many lists may lead into one long damaged chain, so the bound is on all of them together.
  void walk(const Object& head, std::string_view type, std::string_view member, const ObjectVisitor& visit) {
    if (entries_ > kMostRdsEntries) {
      keep(Result<>(fail(Cause::failed, "the dump has too many entries")));
      return;
    }
    keep(walk_list(head, type, member, [&](const Object& entry) {
      ++entries_;
      visit(entry);
    }));
  }

  void add_socket(const Object& socket) {
    const auto found = read_rds_socket(socket);
    if (!keep(found)) return;
    state_.sockets->push_back(*found);
    walk(socket["rs_recv_queue"], "rds_incoming", "i_item", [&](const Object& one) {
      add_message(
          read_rds_message(one, RdsQueue::receive, socket["rs_bound_sin6"]["sin6_addr"], one["i_saddr"]));
    });
  }

  void add_connection(const Object& connection) {
    const auto found = read_rds_connection(connection);
    if (!keep(found)) return;
    state_.connections->push_back(*found);
    if (found->transport == "infiniband") add_ib_connection(connection, *found);
    if (!state_.messages) return;
    for (std::uint64_t index = 0; index < (found->transport == "tcp" ? kRdsTcpPaths : 1); ++index) {
      const Object path = connection["c_path"].element(index);
      add_outgoing(connection, path["cp_send_queue"], RdsQueue::send);
      add_outgoing(connection, path["cp_retrans"], RdsQueue::retransmit);
    }
  }

  void add_ib_connection(const Object& connection, const RdsConnection& found) {
    RdsIbConnection result{found.local, found.remote, found.tos.value_or(0)};
    if (found.state == "up") {
      const auto path = kernel_.scope("rds_rdma").and_then([&](const Object& scope) {
        return read_rds_ib_path(
            scope.at("rds_ib_connection", connection["c_path"].target()["cp_transport_data"].number()),
            found);
      });
      if (keep(path)) result.path = *path;
    }
    state_.ib_connections->push_back(std::move(result));
  }

  void add_outgoing(const Object& connection, const Object& head, RdsQueue queue) {
    walk(head, "rds_message", "m_conn_item", [&](const Object& one) {
      add_message(read_rds_message(one["m_inc"], queue, connection["c_laddr"], connection["c_faddr"]));
    });
  }

  void add_message(const Result<RdsMessage>& message) {
    if (keep(message)) state_.add_message(*message);
  }

  void add_device(const Object& device) {
    const auto name = device["dev"].target()["name"].text();
    if (!keep(name)) return;
    RdsDevice result{*name};
    walk(device["ipaddr_list"], "rds_ib_ipaddr", "list", [&](const Object& entry) {
      const auto address = entry["ipaddr"].bytes().map(format_ip_address);
      if (keep(address)) result.addresses.push_back(*address);
    });
    state_.devices.push_back(std::move(result));
  }

  Kernel& kernel_;
  RdsState& state_;
  std::size_t entries_ = 0;
};

}  // namespace

Result<RdsState> read_rds(Kernel& kernel) {
  const auto loaded = kernel.has("rds", "rds_conn_hash");
  if (!loaded) return RdsState::unknown(loaded.error());
  if (!*loaded) return RdsState::not_loaded();
  RdsState state{.loaded = true};
  RdsWalk walk(kernel, state);
  const Result<> sockets = walk.sockets();
  if (!sockets) {
    state.sockets = sockets.error();
    state.messages = sockets.error();
  }
  const Result<> connections = walk.connections();
  if (!connections) {
    state.connections = connections.error();
    state.ib_connections = connections.error();
  }
  for (const Result<>& part : {connections, walk.devices()}) {
    if (!walk.keep(part) && part.error().cause == Cause::invalid_input) return fail(part.error());
  }
  state.counters = sum_rds_counters(kernel);
  return state;
}

}  // namespace verbena::vmcore
