#pragma once

#include <functional>
#include <string>

#include "model/cable.hpp"

namespace verbena {

// Some bytes of a module's memory, within one half of a page.
struct EepromRange {
  unsigned offset = 0;
  unsigned length = 0;
  unsigned page = 0;
  unsigned address = 0x50;  // on the I2C bus
};
using EepromReader = std::function<Result<std::string>(const EepromRange&)>;

// Decodes SFF-8472, SFF-8636 and CMIS. It never asks for the flags that a read would clear, which are the
// firmware's to see.
Result<Transceiver> read_transceiver(const EepromReader& read);

}  // namespace verbena
