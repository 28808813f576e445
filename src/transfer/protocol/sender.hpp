#pragma once

#include <deque>

#include "transfer/protocol/registrar.hpp"

namespace verbena::transfer {

// The sending direction: numbers messages, and gives the receiver the ranges that it asks for.
class Sender {
 public:
  explicit Sender(Common& common);

  void add(Request request, Bytes message) { waiting_.push_back({request, message}); }
  // False if its message has begun to move.
  bool withdraw(Request request);
  // Finishes `request` once the peer has received all that was added before.
  void flush(Request request);
  void advance(Deadline now);

  // PUT, with a target, or PULL.
  Result<> on_wish(Way way, const Frame& frame, std::optional<RemoteBuffer> target);
  void on_written(Way rail);
  Result<> on_receipt(const Receipt& receipt);

  // After its fence: forgets what was asked for on that rail, since the peer will ask again.
  void leave_rail(Way rail);
  // The peer will receive no more: fails what it has not received.
  Result<> abandon(const Error& error);
  // After the fence: finishes every request. `receipt_is_final` if the peer will receive no more.
  void end(const Error& error, bool receipt_is_final);

  // How many messages there have been, with those that still wait.
  std::uint64_t count() const { return first_ + open_.size() + waiting_.size(); }
  const Receipt& receipt() const { return receipt_; }
  bool all_received() const { return receipt_.messages == count(); }
  bool uses(Bytes memory) const;
  Deadline retry_time() const { return registrar_.retry_time(); }

 private:
  struct Waiting {
    Request request;
    Bytes message;
  };
  struct Message {
    Request request;
    Bytes bytes;
    bool eager = false;
    std::string copy;               // of an eager message, in case its rail is lost
    std::uint64_t asked_to = 0;     // the end of the ranges asked for
    std::uint64_t given_bytes = 0;  // counting those given twice
    std::uint64_t outbox_end = 0;
    unsigned writes = 0;  // in flight
  };
  struct Wish {
    Frame range;
    std::optional<RemoteBuffer> target;
    std::uint64_t given_bytes = 0;
  };
  struct Write {
    std::uint64_t message;
    Region region;
  };
  struct Flush {
    Request request;
    std::uint64_t count;
  };

  // What is under way on one rail, or over TCP.
  struct Work {
    Way way;
    std::deque<Wish> wishes;
    std::deque<Write> writes;
  };

  Work& work_on(Way way) { return way == kStream ? work_.back() : work_[way]; }
  Message& at(std::uint64_t number) { return open_[number - first_]; }
  bool open_next();
  void send_heads(Channel& lead);
  bool serve_put(Work& work, Deadline now);
  bool serve_pull(Work& work);
  Result<> accept_range(const Frame& frame);
  Result<> check_receipt(const Receipt& receipt);
  void ask_for_receipt(Channel& lead);
  void settle();

  Common& common_;
  Registrar registrar_;
  std::deque<Waiting> waiting_;
  std::deque<Message> open_;  // numbered from first_
  std::uint64_t first_ = 0;
  std::uint64_t next_head_ = 0;   // the first message whose EAGER or ANNOUNCE the lead has not carried
  std::uint64_t heads_sent_ = 0;  // by any way
  std::uint64_t lead_changes_ = 0;
  std::uint64_t next_eager_ = 0;  // the first message that may be eager and still in the outbox
  std::uint64_t eager_bytes_ = 0;
  std::vector<Work> work_;  // for each rail, and last for TCP
  std::vector<Flush> flushes_;
  std::uint64_t flush_sent_ = 0;
  Receipt receipt_;
  bool abandoned_ = false;
};

}  // namespace verbena::transfer
