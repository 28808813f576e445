#pragma once

#include <atomic>
#include <deque>

#include "probe/files/cipher.hpp"

// What the two ends of a sealed connection have in common.
namespace verbena::probe::files {

// The memory that a connection's deliveries pass through, in slots of one message.
class Slots {
 public:
  enum class Use : std::uint8_t { sending, receiving };

  Slots(Connection& connection, Use use);
  Slots(const Slots&) = delete;
  Slots& operator=(const Slots&) = delete;
  ~Slots();

  bool any_free() const { return !free_.empty(); }
  std::byte* take();
  void give_back(std::byte* slot) { free_.push_back(slot); }

 private:
  Connection& connection_;
  std::span<std::byte> memory_;
  std::vector<std::byte*> free_;
};

// Requests in the order of their start, each with what must outlive it.
template <class Held>
class Flight {
 public:
  struct Landed {
    Held held;
    std::size_t size_bytes = 0;
  };

  explicit Flight(Connection& connection) : connection_(connection) {}
  Flight(const Flight&) = delete;
  Flight& operator=(const Flight&) = delete;
  // The newest first, so that none takes the place of one that is cancelled.
  ~Flight() {
    for (; !requests_.empty(); requests_.pop_back()) {
      connection_.cancel(requests_.back().first);
      static_cast<void>(connection_.wait(requests_.back().first));
    }
  }

  void add(transfer::Request request, Held held) { requests_.emplace_back(request, std::move(held)); }
  std::size_t size() const { return requests_.size(); }
  bool oldest_is_done() { return !requests_.empty() && connection_.done(requests_.front().first); }
  Result<Landed> finish_oldest() {
    auto [request, held] = std::move(requests_.front());
    requests_.pop_front();
    VERBENA_ASSIGN(const std::size_t size, connection_.wait(request));
    return Landed{std::move(held), size};
  }

 private:
  Connection& connection_;
  std::deque<std::pair<transfer::Request, Held>> requests_;
};

// An end that is busy with its disk says so now and then, so that silence means a peer that is gone.
class Pulse {
 public:
  Pulse(Duration own_timeout, Duration peer_timeout);

  void heard() { heard_at_ = mono_now(); }
  void spoke() { spoke_at_ = mono_now(); }
  // Any thread may ask this.
  Duration silence() const { return mono_now() - heard_at_.load(); }
  Duration interval() const { return interval_; }
  bool is_due() const { return mono_now() - spoke_at_ >= interval_; }
  Result<> check() const;

 private:
  Duration timeout_;
  Duration interval_;
  std::atomic<MonoTime> heard_at_ = mono_now();
  MonoTime spoke_at_ = mono_now();
};

// The size of the next message, if one comes within `patience`.
Result<std::optional<std::size_t>> look_for_message(Connection& connection, Duration patience);

}  // namespace verbena::probe::files
