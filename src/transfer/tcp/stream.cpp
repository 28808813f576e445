#include "transfer/tcp/stream.hpp"

#include <netinet/tcp.h>
#include <sys/uio.h>

#include <cerrno>
#include <system_error>

#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

Result<Fd> connect_to_one(const SocketAddress& address, const Waiter& waiter) {
  auto socket = start_connect(address);
  if (!socket) return Error{Code::unreachable, socket.error().message};
  if (const Result<> ready = waiter.wait_for(socket->get(), POLLOUT); !ready) {
    if (ready.error().code == Code::cancelled) return ready.error();
    return Error{Code::timed_out, "cannot reach " + address.text() + ": no answer in time"};
  }
  if (const auto made = connect_outcome(socket->get(), address); !made) {
    return Error{Code::unreachable, made.error().message};
  }
  tune_stream(socket->get());
  return std::move(*socket);
}

bool would_block() { return errno == EAGAIN || errno == EINTR; }

// send and recv cost less than their vector forms, which matters for small messages.
ssize_t send_pieces(int socket, std::span<const Bytes> pieces, int flags) {
  if (pieces.size() == 1) return ::send(socket, pieces[0].data(), pieces[0].size(), flags);
  std::array<iovec, 64> vectors;
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    vectors[i] = {const_cast<std::byte*>(pieces[i].data()), pieces[i].size()};
  }
  const msghdr header{.msg_iov = vectors.data(), .msg_iovlen = pieces.size()};
  return sendmsg(socket, &header, flags);
}

// A copy stops before a body that can be lent.
ssize_t send_next(int socket, const Outbox& outbox, PageLender& lender) {
  lender.take(outbox.borrowed_front());
  if (lender.held_bytes() > 0) return lender.send(socket, outbox.backlog_bytes());
  std::array<Bytes, 64> pieces;
  const std::size_t gathered = outbox.gather(pieces);
  std::size_t count = 1;
  while (count < gathered && !lender.wants(pieces[count])) ++count;
  return send_pieces(socket, std::span(pieces).first(count),
                     MSG_NOSIGNAL | (count < gathered ? MSG_MORE : 0));
}

ssize_t receive_pieces(int socket, const std::array<std::span<std::byte>, 2>& pieces) {
  if (pieces[0].empty()) return recv(socket, pieces[1].data(), pieces[1].size(), 0);
  std::array<iovec, 2> vectors{{{pieces[0].data(), pieces[0].size()}, {pieces[1].data(), pieces[1].size()}}};
  msghdr header{.msg_iov = vectors.data(), .msg_iovlen = vectors.size()};
  return recvmsg(socket, &header, 0);
}

}  // namespace

Result<Fd> connect_stream(std::string_view address, const Waiter& waiter) {
  const auto name = parse_host_port(address);
  if (!name) return Error{Code::invalid_argument, name.error().message};
  if (name->host.empty() || name->port == 0) {
    return Error{Code::invalid_argument, "'" + std::string(address) + "' needs a host, and a port above 0"};
  }
  const auto candidates = resolve(*name);
  if (!candidates) return Error{Code::unreachable, candidates.error().message};
  for (std::size_t i = 0;; ++i) {
    // An address that never answers must leave time for the others.
    const auto left = static_cast<int>(candidates->size() - i);
    const Deadline now = std::chrono::steady_clock::now();
    Result<Fd> socket =
        connect_to_one((*candidates)[i], {now + (waiter.deadline - now) / left, waiter.canceller});
    if (socket || left == 1 || socket.error().code == Code::cancelled) return socket;
  }
}

void tune_stream(int socket) {
  try_socket_option(socket, IPPROTO_TCP, TCP_NODELAY, 1);
  // A host that vanishes is noticed within a minute, also by a call with no deadline.
  try_socket_option(socket, SOL_SOCKET, SO_KEEPALIVE, 1);
  try_socket_option(socket, IPPROTO_TCP, TCP_KEEPIDLE, 30);
  try_socket_option(socket, IPPROTO_TCP, TCP_KEEPINTVL, 5);
  try_socket_option(socket, IPPROTO_TCP, TCP_KEEPCNT, 6);
}

StreamRead read_stream(int socket, Engine& engine) {
  if (engine.ended()) return {};
  const auto buffers = engine.stream_buffers();
  const std::size_t body_bytes = buffers[0].size();
  const ssize_t count = receive_pieces(socket, buffers);
  if (count > 0) {
    const auto bytes = static_cast<std::size_t>(count);
    engine.on_stream_bytes(bytes);
    return {.moved = true, .missing_bytes = body_bytes - std::min(body_bytes, bytes)};
  }
  if (count < 0 && would_block()) return {.missing_bytes = body_bytes};
  engine.on_stream_end(count == 0 ? "its connection ended" : std::generic_category().message(errno));
  return {.moved = true};
}

bool write_stream(int socket, Engine& engine, PageLender& lender) {
  if (engine.outbox().empty()) return false;
  const ssize_t count = send_next(socket, engine.outbox(), lender);
  if (count >= 0) {
    engine.outbox().consume(static_cast<std::size_t>(count));
    return true;
  }
  if (would_block()) return false;
  const std::string why = std::generic_category().message(errno);
  // The peer's last words may say why it left.
  while (read_stream(socket, engine).moved) {
  }
  engine.on_stream_end(why);
  return true;
}

}  // namespace verbena::transfer
