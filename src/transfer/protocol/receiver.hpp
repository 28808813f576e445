#pragma once

#include <deque>
#include <set>

#include "transfer/protocol/registrar.hpp"

namespace verbena::transfer {

// The receiving direction: gives each message the oldest buffer, asks for large ones in fragments, each
// on the rail that has the least to do, and acknowledges.
class Receiver {
 public:
  explicit Receiver(Common& common);

  void add(Request request, std::span<std::byte> buffer);
  // False if it has a message.
  bool withdraw(Request request);
  // Withdraws every request that has no message, with `error`.
  void refuse_posted(const Error& error);
  // The size of the first message that has no buffer.
  std::optional<std::uint64_t> next_size() const;
  void advance(Deadline now);

  Result<> on_eager(Way way, const Frame& frame, Bytes body);
  Result<> on_announce(const Frame& frame);
  Result<> on_fin(Way way, const Frame& frame, WriteStatus status);
  Result<> on_flush(const Frame& frame);
  // Where the body of a DATA frame belongs; on_data follows once it is there.
  Result<std::byte*> place_data(Way way, const Frame& frame);
  void on_data(Way way, const Frame& frame);

  // After its fence: what was to come on that rail will be asked for again.
  void leave_rail(Way rail);
  // After the fence: fails every request. With `keep_whole`, messages that are here in full can still be had.
  void end(const Error& error, bool keep_whole);

  std::uint64_t seen() const { return delivered_ + messages_.size(); }
  Receipt receipt() const { return {delivered_, bytes_, common_.retries, rail_bytes_}; }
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
    ByteCounts arrived;
    std::vector<std::uint64_t> rail_bytes;
    std::uint64_t asked_to = 0;
    Posted posted;
  };
  struct Range {
    std::uint64_t message;
    std::uint64_t offset;
    std::uint64_t size;
    auto operator<=>(const Range&) const = default;
  };
  struct Fragment {
    Range range;  // what has yet to come
    Way way;
    bool pulled = false;
    Region region;
  };
  using Fragments = std::vector<Fragment>;
  struct Load {
    unsigned fragments = 0;
    std::uint64_t bytes = 0;
  };

  Message& at(std::uint64_t number) { return messages_[number - delivered_]; }
  bool is_repeat(const Frame& frame) const { return !common_.rails.empty() && frame.message < seen(); }
  Result<> admit(const Frame& frame, std::uint64_t eager_bytes);
  void match();
  std::optional<Way> idlest_way(std::uint64_t passed_over) const;
  std::uint64_t share_of(Way way, std::uint64_t message_bytes) const;
  std::uint64_t ask(const Range& wanted, Deadline now);
  void pull(Fragment& fragment);
  Fragments::iterator find_copy(Way way, const Frame& frame);
  void count(Message& message, Way way, const ByteCounts& bytes) const;
  void arrive(Fragments::iterator fragment, const ByteCounts& bytes);
  void deliver(Request request, const ByteCounts& bytes, bool eager);
  void deliver_whole();
  void acknowledge();

  Common& common_;
  Registrar registrar_;
  std::deque<Posted> posted_;
  std::deque<Message> messages_;  // numbered from delivered_; the first matched_ have a buffer
  std::size_t matched_ = 0;
  Fragments fragments_;
  std::array<Load, kStream + 1> loads_{};
  Way last_asked_ = kStream;
  std::set<Range> gaps_;  // that lost rails have left
  std::uint64_t delivered_ = 0;
  ByteCounts bytes_;
  std::vector<std::uint64_t> rail_bytes_;

  std::uint64_t acknowledged_ = 0;
  std::uint64_t window_bytes_ = 0;           // of eager messages that are not acknowledged
  std::uint64_t delivered_eager_bytes_ = 0;  // the part of those that the next receipt frees
  std::uint64_t flush_count_ = 0;
  bool receipt_due_ = false;
  bool receipt_owed_to_rail_ = false;  // the last one took TCP
};

}  // namespace verbena::transfer
