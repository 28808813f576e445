#pragma once

#include <deque>

#include "probe/service.hpp"

namespace verbena::probe {

// Memory for one connection's messages, with the requests that are using it. Those are cancelled and waited
// for before the memory goes, whichever way its owner leaves.
class Pipeline {
 public:
  enum class Use : std::uint8_t { sending, receiving };

  // The memory is zeroed, and registered if the limits allow.
  static Result<std::unique_ptr<Pipeline>> make(Connection& connection, std::size_t bytes, Use use);
  Pipeline(const Pipeline&) = delete;
  Pipeline& operator=(const Pipeline&) = delete;
  ~Pipeline();

  std::span<std::byte> memory() const { return memory_; }
  std::size_t in_flight() const { return requests_.size(); }

  void start_send(Bytes message) { requests_.push_back(connection_.start_send(message)); }
  void start_receive(std::span<std::byte> buffer) { requests_.push_back(connection_.start_receive(buffer)); }
  // Waits for the oldest request, and gives the size of its message.
  Result<std::size_t> finish_oldest();
  Result<> finish_all();
  void cancel_all();

 private:
  Pipeline(Connection& connection, std::span<std::byte> memory) : connection_(connection), memory_(memory) {}

  Connection& connection_;
  std::span<std::byte> memory_;
  std::deque<transfer::Request> requests_;
};

// Bytes that differ with the seed and never repeat, so that a misplaced fragment shows.
void fill_with_pattern(std::span<std::byte> memory, std::uint64_t seed);
std::uint64_t checksum_of(Bytes bytes);

}  // namespace verbena::probe
