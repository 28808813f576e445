#include "vmcore/memory.hpp"

#include <fmt/core.h>

#include <bit>
#include <cstring>

namespace verbena::vmcore {
namespace {

constexpr std::size_t kMostCachedBlocks = 1024;

}  // namespace

Result<std::string_view> Memory::rest_of_block(Address address) {
  const Address start = address - address % kBlockBytes;
  auto block = blocks_.find(start);
  if (block == blocks_.end()) {
    if (blocks_.size() >= kMostCachedBlocks) blocks_.clear();
    block = blocks_.emplace(start, reader_(start)).first;
  }
  VERBENA_TRY(block->second);
  return std::string_view(*block->second).substr(address - start);
}

Result<std::string> Memory::bytes(Address address, std::size_t count) {
  std::string result;
  while (result.size() < count) {
    VERBENA_ASSIGN(const std::string_view part, rest_of_block(address + result.size()));
    result += part.substr(0, count - result.size());
  }
  return result;
}

Result<std::uint64_t> Memory::number(Address address, std::size_t width) {
  if (width > sizeof(std::uint64_t) || !std::has_single_bit(width))
    return damaged("a number's type", address);
  VERBENA_ASSIGN(const std::string raw, bytes(address, width));
  return native_number(raw);
}

Result<std::string> Memory::text(Address address, std::size_t most) {
  std::string result;
  while (result.size() < most) {
    VERBENA_ASSIGN(std::string_view part, rest_of_block(address + result.size()));
    part = part.substr(0, most - result.size());
    const std::size_t end = part.find('\0');
    result += part.substr(0, end);
    if (end != std::string_view::npos) break;
  }
  return result;
}

std::uint64_t native_number(std::string_view bytes) {
  std::uint64_t value = 0;
  const std::size_t padding = std::endian::native == std::endian::big ? sizeof value - bytes.size() : 0;
  std::memcpy(reinterpret_cast<char*>(&value) + padding, bytes.data(), bytes.size());
  return value;
}

std::string hex_digits(std::string_view bytes) {
  std::string text;
  for (const char byte : bytes) text += fmt::format("{:02x}", static_cast<unsigned char>(byte));
  return text;
}

Failure damaged(std::string_view what, Address address) {
  return fail(Cause::malformed, fmt::format("{} at {:#x} is damaged", what, address));
}

}  // namespace verbena::vmcore
