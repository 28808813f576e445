#pragma once

#include <map>

#include "transfer/protocol/inbox.hpp"
#include "transfer/protocol/receiver.hpp"
#include "transfer/protocol/sender.hpp"

namespace verbena::transfer {

// One end of a connection after set-up. It makes no system call and reads no clock: its driver moves the
// bytes of the TCP stream, and calls advance() after anything has happened and at next_timer().
class Engine final : private Inbox::Handler {
 public:
  // A plan without rails is for TCP alone.
  Engine(const Options& options, const RailPlan& plan, const std::vector<Downgrade>& downgrades = {});
  Engine(const Engine&) = delete;
  Engine& operator=(const Engine&) = delete;
  ~Engine();

  Request send(Bytes message, Deadline deadline);
  Request receive(std::span<std::byte> buffer, Deadline deadline);
  Request flush(Deadline deadline);
  Request close(Deadline deadline);
  void cancel(Request request, const Error& error);
  // Ends the connection, and leaves an ABORT in the outbox.
  void abort(const Error& error);

  bool pending(Request request) const { return common_.requests.pending(request); }
  Result<std::size_t> take(Request request);
  // Empty while there is neither a message without a buffer nor a reason why none will come.
  std::optional<Result<std::size_t>> next_size() const;

  Result<> register_buffer(Bytes memory, Access access);
  Result<> unregister_buffer(Bytes memory);

  void advance(Deadline now);
  Deadline next_timer() const;
  // Handles the queue pairs' completions. False if there were none.
  bool poll_rails();
  // Gives up the rails that are still being connected for the first time.
  void stop_starting();

  Outbox& outbox() { return common_.rails.outbox(); }
  std::array<std::span<std::byte>, 2> stream_buffers() { return inbox_.buffers(receiver_.busy()); }
  void on_stream_bytes(std::size_t count);
  void on_stream_end(std::string_view why);

  const RailSet& rails() const { return common_.rails; }
  const std::optional<Error>& ending() const { return ending_; }
  bool ended() const { return ending_.has_value(); }
  Statistics statistics() const;

 private:
  enum class Ender : std::uint8_t { this_end, peer };

  Request open(Deadline deadline);
  Error unconfirmed() const;
  void expire(Deadline now);

  Result<> on_stream_frame(const Frame& frame, Bytes body) override;
  Result<std::byte*> place_stream_data(const Frame& frame) override;
  void on_stream_data(const Frame& frame) override { receiver_.on_data(kStream, frame); }
  bool poll_rail(Way rail);
  Result<> on_rail_frame(Way rail, Bytes bytes);
  Result<> on_channel_frame(Way way, const Frame& frame, Bytes body);
  Result<> on_ack(Bytes body);
  Result<> on_notice(Bytes body);
  Result<> on_close(const Frame& frame, Bytes body);
  Result<> on_abort(Bytes body);

  // Hands on the work of the rails that were lost.
  void leave_lost_rails();
  void advance_closing();
  void send_close();
  void end(const Error& error, Ender ender);

  Common common_;
  Sender sender_{common_};
  Receiver receiver_{common_};
  Inbox inbox_;
  std::map<Request, Deadline> deadlines_;
  Deadline next_deadline_ = kNever;  // none is earlier
  bool closing_ = false;
  std::optional<std::uint64_t> peer_total_;  // of messages, from its CLOSE
  std::optional<Error> ending_;
  bool receipt_is_final_ = false;
};

}  // namespace verbena::transfer
