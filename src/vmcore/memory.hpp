#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <unordered_map>

#include "base/error.hpp"

namespace verbena::vmcore {

using Address = std::uint64_t;

// The kernel's virtual memory, as a dump has it. Any address may be wild, and any content wrong.
class Memory {
 public:
  // No architecture has smaller pages, so a block is either wholly there or not at all.
  static constexpr std::size_t kBlockBytes = 4096;
  using BlockReader = std::function<Result<std::string>(Address block)>;

  explicit Memory(BlockReader reader) : reader_(std::move(reader)) {}

  Result<std::string> bytes(Address address, std::size_t count);
  // An unsigned number of 1, 2, 4 or 8 bytes.
  Result<std::uint64_t> number(Address address, std::size_t width);
  // Up to its NUL, or `most` bytes.
  Result<std::string> text(Address address, std::size_t most);

 private:
  // From `address` to the end of its block. Valid until the next call.
  Result<std::string_view> rest_of_block(Address address);

  BlockReader reader_;
  std::unordered_map<Address, Result<std::string>> blocks_;
};

// `bytes`, of which there are 1, 2, 4 or 8, in this machine's byte order.
std::uint64_t native_number(std::string_view bytes);

std::string hex_digits(std::string_view bytes);

// Memory that holds what it cannot.
Failure damaged(std::string_view what, Address address);

}  // namespace verbena::vmcore
