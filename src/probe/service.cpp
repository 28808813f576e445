#include "probe/service.hpp"

#include <algorithm>

#include "base/units.hpp"

namespace verbena {

Failure fail(const transfer::Error& error) {
  switch (error.code) {
    case transfer::Code::invalid_argument: return invalid(error.message);
    case transfer::Code::denied: return fail(Cause::denied, error.message);
    case transfer::Code::no_rdma: return fail(Cause::unsupported, error.message);
    case transfer::Code::timed_out: return fail(Cause::timed_out, error.message);
    case transfer::Code::closed:
    case transfer::Code::peer_lost: return fail(Cause::gone, error.message);
    default: return fail(Cause::failed, error.message);
  }
}

}  // namespace verbena

namespace verbena::probe {

Result<Connection> connect(const Target& target) {
  if (target.timeout <= Duration::zero()) return invalid("the timeout must be above 0");
  transfer::Options options = target.options;
  options.setup_timeout = options.idle_timeout = target.timeout;
  options.link_timeout = std::min(options.link_timeout, target.timeout / 3);
  // Large messages leave from memory that is unmapped after a failure.
  options.zero_copy = true;
  VERBENA_ASSIGN(Connection connection, transfer::connect(target.address, options));
  return connection;
}

Traffic traffic_since(const Connection& connection, const transfer::Statistics& before, Duration elapsed) {
  transfer::Statistics now = connection.statistics();
  for (std::size_t i = 0; i < before.rails.size(); ++i) {
    now.rails[i].sent_bytes -= before.rails[i].sent_bytes;
    now.rails[i].received_bytes -= before.rails[i].received_bytes;
  }
  return {.bytes = {now.sent.rdma - before.sent.rdma, now.sent.copied - before.sent.copied,
                    now.sent.tcp - before.sent.tcp},
          .elapsed = elapsed,
          .retries = now.retries - before.retries,
          .downgrades = now.downgrades,
          .path = connection.path(),
          .rails = std::move(now.rails)};
}

Result<> send_text(Connection& connection, std::string_view bytes) {
  VERBENA_TRY(connection.send(transfer::bytes_of(bytes)));
  return {};
}

Result<std::string> receive_text(Connection& connection) {
  VERBENA_ASSIGN(const std::size_t size, connection.next_size());
  if (size > 128 * kKiB) return fail(Cause::malformed, "protocol error: an oversized request or reply");
  std::string text(size, '\0');
  VERBENA_TRY(connection.receive(std::as_writable_bytes(std::span(text))));
  return text;
}

}  // namespace verbena::probe
