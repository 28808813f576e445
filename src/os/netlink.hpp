#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <type_traits>
#include <vector>

#include "base/error.hpp"
#include "base/time.hpp"
#include "os/fd.hpp"

namespace verbena {

template <class T>
std::string_view raw_bytes_of(const T& value) {
  static_assert(std::is_trivially_copyable_v<T>);
  return {reinterpret_cast<const char*>(&value), sizeof value};
}

// A view into a reply.
struct NetlinkAttribute {
  std::uint16_t type = 0;  // without the nesting and byte-order flags
  std::string_view payload;

  // A number or a struct from the start of the payload; none if that is too short.
  template <class T>
  std::optional<T> as() const {
    if (payload.size() < sizeof(T)) return std::nullopt;
    T value;
    std::memcpy(&value, payload.data(), sizeof value);
    return value;
  }
  std::string_view text() const { return payload.substr(0, payload.find('\0')); }
};

// The attributes in a message's payload, or in a nested attribute's. One that overruns ends the list.
//
//   for (NetlinkAttributes list(payload); const auto attribute = list.next();) ...
class NetlinkAttributes {
 public:
  explicit NetlinkAttributes(std::string_view bytes) : rest_(bytes) {}

  std::optional<NetlinkAttribute> next();
  std::optional<NetlinkAttribute> find(std::uint16_t type) const;

 private:
  std::string_view rest_;
};

struct NetlinkRequest {
  std::uint16_t type = 0;
  bool dump = false;    // NLM_F_DUMP: many replies, not one
  std::string payload;  // the family's header, if it has one, then attributes

  // Appends the family's header (raw_bytes_of(dcbmsg)), or an attribute. A text needs its final NUL.
  NetlinkRequest& add_header(std::string_view bytes);
  NetlinkRequest& add(std::uint16_t attribute, std::string_view bytes);
};

// Takes the payload of one reply. An error ends the exchange.
using NetlinkHandler = std::function<Result<>(std::string_view payload)>;

class NetlinkChannel {
 public:
  virtual ~NetlinkChannel() = default;
  // Sends a request and hands over each reply. The kernel's refusal is an error with its errno. A request of
  // a wrong type gets no reply at all, hence the deadline. After an error in a dump, open a new channel.
  virtual Result<> exchange(const NetlinkRequest& request, MonoTime deadline,
                            const NetlinkHandler& handler) = 0;
};

// The kernel answers inside send and receive, which can block on a sick device: use it from a lane.
class NetlinkSocket : public NetlinkChannel {
 public:
  // Opening a protocol that is not registered makes the kernel load its module, so look first.
  static Result<NetlinkSocket> open(int protocol);

  Result<> exchange(const NetlinkRequest& request, MonoTime deadline, const NetlinkHandler& handler) override;

 private:
  explicit NetlinkSocket(Fd fd);
  Result<> send(const NetlinkRequest& request);
  Result<std::string_view> receive(MonoTime deadline);

  Fd fd_;
  std::uint32_t sequence_ = 0;
  std::vector<char> buffer_;
};

// Hands over the replies to `sequence` in one datagram. True once the answer is complete.
Result<bool> read_netlink_datagram(std::string_view datagram, std::uint32_t sequence, bool dump,
                                   const NetlinkHandler& handler);

}  // namespace verbena
