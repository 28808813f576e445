#include "vmcore/rds_walk.hpp"

#include <array>

#include "model/endpoint.hpp"

namespace verbena::vmcore {
namespace {

// RDS_CONNECTION_HASH_ENTRIES. It is a macro and the table a plain variable, so BTF describes neither.
constexpr std::uint64_t kRdsBuckets = 4096;
constexpr std::size_t kMostRdsEntries = 200'000;

// Like the running kernel's list, this tells of a connection's first path.
Result<RdsConnection> read_rds_connection(const Object& connection) {
  constexpr std::array kStates{"down", "connecting", "disconnecting", "up", "resetting", "error"};
  const Object path = connection["c_path"].target();
  RdsConnection result;
  VERBENA_ASSIGN(result.local, connection["c_laddr"].bytes().map(format_ip_address));
  VERBENA_ASSIGN(result.remote, connection["c_faddr"].bytes().map(format_ip_address));
  VERBENA_ASSIGN(result.transport, connection["c_trans"].target()["t_name"].text());
  VERBENA_ASSIGN(result.next_send_sequence, path["cp_next_tx_seq"].number());
  VERBENA_ASSIGN(result.next_receive_sequence, path["cp_next_rx_seq"].number());
  VERBENA_ASSIGN(const std::uint64_t state, path["cp_state"].number());
  if (state >= kStates.size() || path["cp_conn"].number() != connection.address()) {
    return damaged("the connection", connection.address().value_or(0));
  }
  result.state = kStates.at(state);
  if (const auto tos = connection["c_tos"].number()) result.tos = static_cast<unsigned>(*tos);
  return result;
}

class RdsWalk {
 public:
  RdsWalk(Kernel& kernel, RdsState& state) : kernel_(kernel), state_(state) {}

  Result<> connections() {
    VERBENA_ASSIGN(const Object scope, kernel_.scope("rds"));
    VERBENA_ASSIGN(const Address table, kernel_.symbol("rds_conn_hash", "rds", "rds_conn_hash"));
    VERBENA_ASSIGN(const std::uint64_t step, scope.at("hlist_head", table).size());
    state_.connections = std::vector<RdsConnection>();
    for (std::uint64_t bucket = 0; bucket < kRdsBuckets; ++bucket) {
      walk(scope.at("hlist_head", table + bucket * step), "rds_connection", "c_hash_node",
           [&](const Object& one) {
             const auto connection = read_rds_connection(one);
             if (keep(connection)) state_.connections->push_back(*connection);
           });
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
  RdsState state = RdsState::unknown({Cause::unsupported, "not read from a dump"});
  state.loaded = true;
  RdsWalk walk(kernel, state);
  for (const Result<>& part : {walk.connections(), walk.devices()}) {
    if (!walk.keep(part) && part.error().cause == Cause::invalid_input) return fail(part.error());
  }
  return state;
}

}  // namespace verbena::vmcore
