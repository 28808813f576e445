#include "model/cable.hpp"

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace verbena {

std::string Transceiver::text() const {
  const std::string model(trim(vendor + " " + part));
  return (model.empty() ? "a module with no name" : model) + (serial.empty() ? "" : ", serial " + serial);
}

std::string Neighbour::switch_text() const {
  return guid.empty() || guid == name ? name : name + " (" + guid + ")";
}

double dbm_of_milliwatts(double milliwatts) {
  // No module gives more than 6.6 mW, but its constants for calibration can be anything.
  constexpr double kMostMilliwatts = 1e4;
  if (!(milliwatts > 0)) return kNoLightDbm;
  return std::max(kNoLightDbm, std::round(1000 * std::log10(std::min(milliwatts, kMostMilliwatts))) / 100);
}

std::vector<unsigned> priorities_in(unsigned mask) {
  std::vector<unsigned> priorities;
  for (unsigned priority = 0; priority < 8; ++priority) {
    if (((mask >> priority) & 1U) != 0) priorities.push_back(priority);
  }
  return priorities;
}

}  // namespace verbena
