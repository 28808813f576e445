#include "base/time.hpp"
#include "transfer/connection_state.hpp"
#include "transfer/result.hpp"

namespace verbena::transfer {
namespace {

Result<> without_size(const Result<std::size_t>& result) { return result ? Result<>() : result.error(); }

Request launch(Connection::State& state, Request request) {
  state.push(mono_now());
  return request;
}

}  // namespace

Connection::Connection(std::unique_ptr<State> state) : state_(std::move(state)) {}
Connection::Connection(Connection&& other) noexcept = default;
Connection& Connection::operator=(Connection&& other) noexcept = default;
Connection::~Connection() = default;

Result<> Connection::send(std::span<const std::byte> message, Deadline deadline) {
  return without_size(wait(start_send(message, deadline)));
}

Result<std::size_t> Connection::receive(std::span<std::byte> buffer, Deadline deadline) {
  return wait(start_receive(buffer, deadline));
}

Result<std::size_t> Connection::next_size(Deadline deadline) {
  VERBENA_PASS(state_->drive([this] { return state_->engine.next_size().has_value(); }, deadline));
  return state_->engine.next_size().value();
}

Request Connection::start_send(std::span<const std::byte> message, Deadline deadline) {
  return launch(*state_, state_->engine.send(message, deadline));
}

Request Connection::start_receive(std::span<std::byte> buffer, Deadline deadline) {
  const Request request = state_->engine.receive(buffer, deadline);
  // With a deadline that has passed, a message that is in the socket already must still be had.
  if (deadline != kNever && deadline <= mono_now()) state_->step(Deadline());
  return launch(*state_, request);
}

bool Connection::done(Request request) {
  if (state_->engine.pending(request)) state_->step(mono_now());
  return !state_->engine.pending(request);
}

Result<std::size_t> Connection::wait(Request request) {
  const Result<> driven = state_->drive([this, request] { return !state_->engine.pending(request); }, kNever);
  if (!driven) cancel(request);
  return state_->engine.take(request);
}

void Connection::cancel(Request request) {
  state_->engine.cancel(request, cancellation());
  state_->push(mono_now());
}

Result<> Connection::register_buffer(std::span<std::byte> buffer) {
  return state_->engine.register_buffer(buffer, Access::remote_write);
}

Result<> Connection::register_send_buffer(std::span<const std::byte> buffer) {
  return state_->engine.register_buffer(buffer, Access::local_read);
}

Result<> Connection::unregister_buffer(std::span<const std::byte> buffer) {
  return state_->engine.unregister_buffer(buffer);
}

Result<> Connection::flush(Deadline deadline) {
  return without_size(wait(launch(*state_, state_->engine.flush(deadline))));
}

Result<> Connection::close(Deadline deadline) {
  return without_size(wait(launch(*state_, state_->engine.close(deadline))));
}

void Connection::abort(std::string_view reason) {
  state_->engine.abort({Code::aborted, std::string(reason)});
  state_->push(mono_now());
}

Statistics Connection::statistics() const { return state_->engine.statistics(); }

const std::optional<Path>& Connection::path() const { return state_->path; }
const std::string& Connection::local() const { return state_->link.local; }
const std::string& Connection::peer() const { return state_->link.peer; }

}  // namespace verbena::transfer
