#pragma once

#include <cerrno>
#include <string>

#include "collect/cable/eeprom.hpp"

// An image of a module is its lower page, and then each upper page in order. An SFP's is its two addresses.
namespace verbena::test {

inline Result<std::string> range_of_image(const std::string& image, const EepromRange& range) {
  const std::size_t start = range.offset + 128 * range.page + (range.address == 0x51 ? 256 : 0);
  if (start + range.length > image.size()) return fail(errno_error(EINVAL, "the image"));
  return image.substr(start, range.length);
}

inline Result<Transceiver> read_image(const std::string& image) {
  return read_transceiver([&image](const EepromRange& range) { return range_of_image(image, range); });
}

}  // namespace verbena::test
