// Ordered messages between two processes by the best path that is left: RDMA writes on every rail, then
// copies over the queue pairs, then TCP. See docs/library.md.
//
// The library starts no thread: a connection moves data only during calls on it. Use each object from one
// thread at a time; only Canceller is for sharing. Payloads are not encrypted.
#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

namespace verbena::transfer {

using Deadline = std::chrono::steady_clock::time_point;
inline constexpr Deadline kNever = Deadline::max();
inline Deadline after(std::chrono::nanoseconds wait) { return std::chrono::steady_clock::now() + wait; }

enum class Code : std::uint8_t {
  invalid_argument,
  unreachable,  // no TCP connection, or no listening socket, could be made
  denied,       // the keys differ, or only one end has one
  no_rdma,      // Transport::verbs was asked for, and RDMA cannot be had or was lost
  timed_out,
  cancelled,
  too_large,        // the next message does not fit the buffer; it stays queued
  closed,           // either end called close()
  aborted,          // either end gave up, for the reason in the message
  peer_lost,        // the TCP connection ended without a word
  protocol,         // the peer broke the protocol, or speaks another version
  outcome_unknown,  // every byte left, but no acknowledgement came: the peer may or may not have them
};

struct Error {
  Code code = Code::aborted;
  std::string message;
};

// A value or an Error. Taking the one that is absent throws std::bad_variant_access.
template <class T = std::monostate>
class [[nodiscard]] Result {
 public:
  Result() = default;
  Result(T value) : content_(std::move(value)) {}
  Result(Error error) : content_(std::move(error)) {}

  explicit operator bool() const { return content_.index() == 0; }
  T& operator*() { return std::get<0>(content_); }
  const T& operator*() const { return std::get<0>(content_); }
  T* operator->() { return &**this; }
  const T* operator->() const { return &**this; }
  const Error& error() const { return std::get<1>(content_); }

 private:
  std::variant<T, Error> content_;
};

// Ends, with Code::cancelled, the present and future blocking calls of all that has a copy in its Options.
class Canceller {
 public:
  Canceller();
  // Safe from any thread, and from a signal handler.
  void cancel() const;
  bool cancelled() const;
  // Readable once cancelled, for poll(2).
  int descriptor() const;

 private:
  struct State;
  std::shared_ptr<State> state_;
};

enum class Transport : std::uint8_t {
  automatic,  // RDMA where it can be had, else TCP
  verbs,      // fail rather than go on over TCP
  tcp,
};

struct Options {
  // The shared secret, of 16 bytes or more. With none, a Listener stays on loopback.
  std::string key;
  Transport transport = Transport::automatic;

  // This end's rails. By default every one is used that matches one of the peer's.
  std::string device;  // a shell pattern, which may end with a port: "mlx5_*", "mlx5_0/1"
  unsigned port = 0;   // 0 for any
  std::string source_address;
  // For connect: the peer's rail, by its IP address.
  std::string peer_address;
  std::optional<std::uint8_t> traffic_class;  // DSCP times 4

  std::size_t eager_bytes = std::size_t{32} << 10;    // up to this size a message is sent unasked; <= 64 KiB
  std::size_t fragment_bytes = std::size_t{1} << 20;  // registered and written at a time; 4 KiB to 1 GiB
  unsigned fragments_in_flight = 4;                   // on each rail; 1 to 16
  unsigned copies_in_flight = 3;                      // 1 to 16
  unsigned retries = 5;                               // of a registration, before its range is copied; <= 100
  std::chrono::nanoseconds retry_delay = std::chrono::milliseconds(1);  // doubles, up to 64 times this

  // Over TCP, large messages are sent from their own pages. After a send that failed, the peer may then
  // receive what is later written to its buffer, so leave that alone, or unmap it.
  bool zero_copy = false;

  // For proving the key, and again for setting up RDMA.
  std::chrono::nanoseconds setup_timeout = std::chrono::seconds(10);
  // About how long the NIC resends before the link counts as dead.
  std::chrono::nanoseconds link_timeout = std::chrono::seconds(4);
  // Ends the connection when a blocking call sees nothing move for this long; 0 for never.
  std::chrono::nanoseconds idle_timeout{0};
  // How long a blocking call polls before it sleeps.
  std::chrono::nanoseconds spin = std::chrono::microseconds(50);
  // Past this many connections that have not yet proved the key, a Listener drops the oldest.
  unsigned max_unauthenticated = 64;

  std::optional<Canceller> canceller;

  // Ports that are not for jobs' traffic, such as "mlx5_4/1". One is used only if nothing else is
  // named, or if no other rail matches the peer's and it has the TCP connection's address.
  std::vector<std::string> spare_ports;
  // For connect: the peer's rails by name, as `device` names ours.
  std::string peer_device;
  std::optional<std::uint8_t> service_level;  // on InfiniBand, 0 to 15
};

// An RDMA port, with one of its IP addresses.
struct Rail {
  std::string device;
  unsigned port = 0;
  std::string netdev;
  std::string address;  // empty if it has none, or only a link-local one
  unsigned prefix_length = 0;
  bool active = false;
  unsigned mtu_bytes = 0;  // the port's active MTU
  std::string link_layer;  // "infiniband" or "ethernet"
  std::string gid_type;    // "v1" or "roce_v2"; empty if unknown
  std::optional<unsigned> gid_index;
  std::string gid;   // empty on iWARP
  unsigned lid = 0;  // on InfiniBand
};

// The rails that this process can use: each port once for each address, or once if it has none.
std::vector<Rail> local_rails();

// The two ends of a rail.
struct Path {
  Rail local;
  Rail peer;
  unsigned mtu_bytes = 0;
};

enum class Side : std::uint8_t { local, peer };
enum class Step : std::uint8_t {
  smaller_fragments,  // still RDMA writes, but less is in flight
  copy,               // through buffers registered at set-up
  tcp,
  fewer_rails,  // a rail was lost or could not be used, and the others go on
};
enum class Reason : std::uint8_t { memlock, cgroup, no_device, link, unpinnable, device };

struct Downgrade {
  Side side = Side::local;
  Step step = Step::tcp;
  Reason reason = Reason::device;
  std::string message;  // the limit that was met, and how to lift it
};

// Payload bytes, by the way that they came.
struct ByteCounts {
  std::uint64_t rdma = 0;
  std::uint64_t copied = 0;  // includes small messages over the queue pair
  std::uint64_t tcp = 0;

  std::uint64_t total() const { return rdma + copied + tcp; }
  bool operator==(const ByteCounts&) const = default;
};

// What one rail has carried. Over all rails, the bytes add up to `rdma` plus `copied`.
struct RailTraffic {
  Path path;
  std::uint64_t sent_bytes = 0;
  std::uint64_t received_bytes = 0;
  bool up = false;        // now, or when the connection ended
  unsigned failures = 0;  // how often it was lost
};

struct Statistics {
  ByteCounts sent;  // as the peer has acknowledged them: complete after flush()
  ByteCounts received;
  std::uint64_t retries = 0;          // of registrations, at both ends
  std::vector<Downgrade> downgrades;  // once for each side, step and reason
  std::vector<RailTraffic> rails;     // the same ones, in the same order, for as long as the connection lasts
};

std::string_view to_string(Code code);
std::string_view to_string(Transport transport);
std::string_view to_string(Side side);
std::string_view to_string(Step step);
std::string_view to_string(Reason reason);

// A send or receive in progress. Its buffer belongs to the connection until wait() returns for it.
enum class Request : std::uint64_t {};

// Cancelling a request, or its deadline passing, harms nothing while its message has not begun to move.
// After that it ends the connection, since only that stops a write that is on its way.
class Connection {
 public:
  struct State;
  explicit Connection(std::unique_ptr<State> state);
  Connection(Connection&& other) noexcept;
  Connection& operator=(Connection&& other) noexcept;
  // Hands back every buffer at once. Messages may be lost unless close() or flush() succeeded.
  ~Connection();

  // Returns when the buffer may be reused: for a large message, once the peer has received it.
  Result<> send(std::span<const std::byte> message, Deadline deadline = kNever);
  // Gives the size of the message.
  Result<std::size_t> receive(std::span<std::byte> buffer, Deadline deadline = kNever);
  // Waits for a message that no receive has claimed, and gives its size.
  Result<std::size_t> next_size(Deadline deadline = kNever);

  Request start_send(std::span<const std::byte> message, Deadline deadline = kNever);
  Request start_receive(std::span<std::byte> buffer, Deadline deadline = kNever);
  // Moves what it can without blocking, and says whether wait() would return at once.
  bool done(Request request);
  // Call once for each request. Gives the size of its message.
  Result<std::size_t> wait(Request request);
  void cancel(Request request);

  // Saves registering each fragment of messages within `buffer`, which the peer may then write at any time.
  // It must stay mapped until it is unregistered or the connection is destroyed. Failure costs only speed.
  Result<> register_buffer(std::span<std::byte> buffer);
  // The same, for sending only: the peer gets no access.
  Result<> register_send_buffer(std::span<const std::byte> buffer);
  Result<> unregister_buffer(std::span<const std::byte> buffer);

  // Waits until the peer has received every message sent so far.
  Result<> flush(Deadline deadline = kNever);
  // Stops receiving, flushes, and ends the connection. The peer's next receive gives Code::closed.
  Result<> close(Deadline deadline = kNever);
  // Ends the connection at once, and tells the peer why.
  void abort(std::string_view reason);

  Statistics statistics() const;
  // The first rail that came up; empty if none ever did. Statistics has them all.
  const std::optional<Path>& path() const;
  // The TCP addresses of the two ends, as ADDRESS:PORT.
  const std::string& local() const;
  const std::string& peer() const;

 private:
  std::unique_ptr<State> state_;
};

// `address` is HOST:PORT or [IPV6]:PORT.
Result<Connection> connect(std::string_view address, const Options& options = {}, Deadline deadline = kNever);

// A client that has proved the key. A server hands it to another thread, since setting up RDMA blocks.
class Applicant {
 public:
  struct State;
  explicit Applicant(std::unique_ptr<State> state);
  Applicant(Applicant&& other) noexcept;
  Applicant& operator=(Applicant&& other) noexcept;
  ~Applicant();

  const std::string& peer() const;
  // Call one of these, once.
  Result<Connection> accept(Deadline deadline = kNever);
  void refuse(std::string_view reason);

 private:
  std::unique_ptr<State> state_;
};

class Listener {
 public:
  struct State;
  explicit Listener(std::unique_ptr<State> state);
  Listener(Listener&& other) noexcept;
  Listener& operator=(Listener&& other) noexcept;
  ~Listener();

  // Clients prove the key side by side, so a silent one delays no other.
  Result<Applicant> next_applicant(Deadline deadline = kNever);
  // next_applicant(), then its accept().
  Result<Connection> accept(Deadline deadline = kNever);
  // Called from within those two, for each client that is turned away.
  void on_refusal(std::function<void(const std::string& peer, const Error& error)> handler);

  // ADDRESS:PORT, with the port that was chosen if 0 was asked for.
  const std::string& address() const;
  std::uint16_t port() const;

 private:
  std::unique_ptr<State> state_;
};

Result<Listener> listen(std::string_view address, const Options& options = {});

}  // namespace verbena::transfer
