#pragma once

#include "os/socket.hpp"
#include "probe/client.hpp"
#include "transfer/protocol/records.hpp"

// What clients and `serve` say to each other, as messages of a transfer::Connection. See docs/protocol.md.
namespace verbena {

constexpr Cause last_value(Cause) { return Cause::invalid_input; }

// Lets VERBENA_TRY and VERBENA_ASSIGN take the transfer library's results.
Failure fail(const transfer::Error& error);

}  // namespace verbena

namespace verbena::probe {

using transfer::Bytes;
using transfer::Connection;

inline constexpr std::uint8_t kServiceVersion = 1;

enum class Service : std::uint8_t { describe, bandwidth, latency, relay, store, off_fabric };
constexpr Service last_value(Service) { return Service::off_fabric; }
constexpr Test last_value(Test) { return Test::latency; }

struct Call {
  std::uint8_t version = kServiceVersion;
  Service service = Service::describe;
  std::string body;
};
void fields(auto& archive, Call& r) { archive(r.version, r.service, r.body); }

// With a refusal, the body is its message.
struct Reply {
  std::optional<Cause> refusal;
  std::string body;
};
void fields(auto& archive, Reply& r) { archive(r.refusal, r.body); }

struct Nothing {};
void fields(auto&, Nothing&) {}

struct Description {
  std::string host_name;
  std::string version;
  std::vector<transfer::RailEnd> ends;
};
void fields(auto& archive, Description& r) { archive(r.host_name, r.version, r.ends); }

struct PortNames {
  std::vector<std::string> names;
};
void fields(auto& archive, PortNames& r) { archive(r.names); }

// How many messages there were, and the XXH3 of what they left.
struct Tally {
  std::uint64_t count = 0;
  std::uint64_t checksum = 0;
  bool operator==(const Tally&) const = default;
};
void fields(auto& archive, Tally& r) { archive(r.count, r.checksum); }

struct RemoteProbe {
  Target target;
  Plan plan;
  Duration heartbeat{};
};
void fields(auto& archive, Plan& r) { archive(r.test, r.size_bytes, r.count, r.duration); }
void fields(auto& archive, RemoteProbe& r) {
  transfer::Options& o = r.target.options;
  archive(r.target.address, r.target.timeout, o.transport, o.device, o.port, o.source_address, o.peer_address,
          o.peer_device, o.traffic_class, o.service_level, r.plan, r.heartbeat);
}

void fields(auto& archive, Latency& r) { archive(r.min_us, r.p50_us, r.p99_us, r.max_us); }
void fields(auto& archive, Traffic& r) {
  archive(r.bytes, r.elapsed, r.retries, r.downgrades, r.path, r.rails);
}
void fields(auto& archive, Measurement& r) { archive(r.test, r.size_bytes, r.count, r.traffic, r.latency); }

Result<Connection> connect(const Target& target);
// What has been acknowledged since `before`. Call it after a flush.
Traffic traffic_since(const Connection& connection, const transfer::Statistics& before, Duration elapsed);

Result<> send_text(Connection& connection, std::string_view bytes);
// At most 128 KiB.
Result<std::string> receive_text(Connection& connection);

template <class Record>
Result<Record> parse_record(Bytes bytes) {
  std::optional<Record> record = transfer::decode<Record>(bytes);
  if (!record) return fail(Cause::malformed, "protocol error: a malformed request or reply");
  return std::move(*record);
}

template <class Record>
Result<Record> receive_record(Connection& connection) {
  VERBENA_ASSIGN(const std::string text, receive_text(connection));
  return parse_record<Record>(transfer::bytes_of(text));
}

template <class Record>
Result<> send_reply(Connection& connection, const Record& record) {
  return send_text(connection, transfer::encode(Reply{{}, transfer::encode(record)}));
}

template <class Record>
Result<Record> receive_reply(Connection& connection) {
  VERBENA_ASSIGN(const Reply reply, receive_record<Reply>(connection));
  if (reply.refusal) return fail(*reply.refusal, connection.peer() + ": " + reply.body);
  return parse_record<Record>(transfer::bytes_of(reply.body));
}

template <class Answer, class Record>
Result<Answer> call(Connection& connection, Service service, const Record& record) {
  VERBENA_TRY(
      send_text(connection, transfer::encode(Call{.service = service, .body = transfer::encode(record)})));
  return receive_reply<Answer>(connection);
}

}  // namespace verbena::probe
