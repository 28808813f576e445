#pragma once

#include <deque>

#include "transfer/protocol/registrar.hpp"

namespace verbena::transfer {

// The receiving direction: gives each message the oldest buffer, asks for large ones in fragments, and
// acknowledges.
class Receiver {
 public:
  explicit Receiver(Common& common) : common_(common), registrar_(common, Access::remote_write) {}

  void add(Request request, std::span<std::byte> buffer);
  // False if it has a message.
  bool withdraw(Request request);
  // Withdraws every request that has no message, with `error`.
  void refuse_posted(const Error& error);
  // The size of the first message that has no buffer.
  std::optional<std::uint64_t> next_size() const;
  void advance(Deadline now);

  Result<> on_eager(const Frame& frame, Bytes body);
  Result<> on_announce(const Frame& frame);
  Result<> on_fin(const Frame& frame, WriteStatus status);
  Result<> on_flush(const Frame& frame);
  // Where the body of a DATA frame belongs; on_data follows once it is there.
  Result<std::byte*> place_data(const Frame& frame);
  void on_data(const Frame& frame);

  // After the fence: keeps the contiguous prefix of each message, and asks again for the rest.
  void leave_fabric();
  // After the fence: fails every request. With `keep_whole`, messages that are here in full can still be had.
  void end(const Error& error, bool keep_whole);

  std::uint64_t seen() const { return delivered_ + messages_.size(); }
  Receipt receipt() const { return {delivered_, bytes_, common_.retries}; }
  bool busy() const { return matched_ > 0; }
  bool uses(Bytes memory) const;
  Deadline retry_time() const { return registrar_.retry_time(); }

 private:
  struct Posted {
    Request request;
    std::span<std::byte> buffer;
  };
  struct Message {
    std::uint64_t size = 0;
    bool eager = false;
    std::string payload;  // of an eager message that came before its buffer
    ByteCounts arrived;   // its contiguous prefix
    std::uint64_t asked_to = 0;
    Posted posted;
  };
  struct Fragment {
    enum class State : std::uint8_t { being_written, being_copied, written };
    std::uint64_t message;
    std::uint64_t offset;
    std::uint64_t size;
    State state;
    Region region;
    std::uint64_t copied_bytes = 0;
  };

  Message& at(std::uint64_t number) { return messages_[number - delivered_]; }
  ByteCounts by_channel(std::uint64_t bytes) const;
  Result<> admit(const Frame& frame, std::uint64_t eager_bytes);
  void match();
  bool ask(std::uint64_t number, Deadline now);
  void pull(Fragment& fragment);
  Fragment* find_copy(const Frame& frame);
  void extend_prefixes();
  void deliver(Request request, const ByteCounts& bytes, bool eager);
  void deliver_whole();
  void acknowledge();

  Common& common_;
  Registrar registrar_;
  std::deque<Posted> posted_;
  std::deque<Message> messages_;  // numbered from delivered_; the first matched_ have a buffer
  std::size_t matched_ = 0;
  std::deque<Fragment> fragments_;
  std::uint64_t delivered_ = 0;
  ByteCounts bytes_;

  std::uint64_t acknowledged_ = 0;
  std::uint64_t window_bytes_ = 0;           // of eager messages that are not acknowledged
  std::uint64_t delivered_eager_bytes_ = 0;  // the part of those that the next receipt frees
  std::uint64_t flush_count_ = 0;
  bool receipt_due_ = false;
};

}  // namespace verbena::transfer
