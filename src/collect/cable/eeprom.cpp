#include "collect/cable/eeprom.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <cmath>
#include <cstdint>

#include "base/text.hpp"

namespace verbena {
namespace {

// What one read gave, by the offsets that the standards use.
class EepromBytes {
 public:
  static Result<EepromBytes> read(const EepromReader& reader, const EepromRange& range) {
    VERBENA_ASSIGN(std::string bytes, reader(range));
    if (bytes.size() < range.length) return fail(Cause::malformed, "the module's answer is cut short");
    return EepromBytes(std::move(bytes), range.offset);
  }

  unsigned byte(unsigned at) const { return static_cast<unsigned char>(bytes_.at(at - offset_)); }
  bool bit(unsigned at, unsigned number) const { return ((byte(at) >> number) & 1U) != 0; }
  unsigned word(unsigned at) const { return (byte(at) << 8U) | byte(at + 1); }
  int signed_word(unsigned at) const { return static_cast<std::int16_t>(word(at)); }
  double real(unsigned at) const { return std::bit_cast<float>((word(at) << 16U) | word(at + 2)); }
  std::string text(unsigned at) const {
    const std::string_view field = std::string_view(bytes_).substr(at - offset_, 16);
    return std::string(trim(field.substr(0, field.find_first_of(std::string_view("\0\xff", 2)))));
  }

 private:
  EepromBytes(std::string bytes, unsigned offset) : bytes_(std::move(bytes)), offset_(offset) {}

  std::string bytes_;
  unsigned offset_;
};

// A driver that cannot reach a page says EINVAL or EOPNOTSUPP. Any other failure leaves the module part read.
Result<EepromBytes> read_upper_page(const EepromReader& read, const EepromRange& range, Transceiver& module) {
  auto bytes = EepromBytes::read(read, range);
  if (!bytes && !module.unread && bytes.error().errno_value != EINVAL &&
      bytes.error().cause != Cause::unsupported)
    module.unread = bytes.error().within(fmt::format("page {:02X}h of the module", range.page));
  return bytes;
}

// Turns the word at an offset into degrees or dBm.
using EepromScale = std::function<double(const EepromBytes&, unsigned)>;

double celsius_at(const EepromBytes& bytes, unsigned at) { return bytes.signed_word(at) / 256.0; }
double dbm_at(const EepromBytes& bytes, unsigned at) { return dbm_of_milliwatts(bytes.word(at) / 1e4); }

// A pair that is blank or upside down decides nothing.
ModuleLimits limits_at(const EepromBytes& bytes, unsigned at, const EepromScale& scale) {
  ModuleLimits limits;
  const auto take = [&](unsigned first, std::optional<double>& high, std::optional<double>& low) {
    if (bytes.word(first) == 0 || scale(bytes, first) <= scale(bytes, first + 2)) return;
    high = scale(bytes, first);
    if (scale(bytes, first + 2) != kNoLightDbm) low = scale(bytes, first + 2);
  };
  take(at, limits.high_alarm, limits.low_alarm);
  take(at + 4, limits.high_warning, limits.low_warning);
  return limits;
}

// A module that does not measure one direction reads zero there, which is no darkness.
void drop_unmeasured(Transceiver& module, std::optional<double> OpticalLane::* direction) {
  const auto is_zero = [direction](const OpticalLane& lane) { return lane.*direction == kNoLightDbm; };
  if (!std::ranges::all_of(module.lanes, is_zero)) return;
  for (OpticalLane& lane : module.lanes) (lane.*direction).reset();
  std::erase_if(module.lanes, [](const OpticalLane& lane) { return !lane.rx_dbm && !lane.tx_dbm; });
}

// The upper four bits of SFF-8636's byte 147, and all of CMIS's byte 212.
bool is_copper_technology(unsigned code) { return (code >= 0x0a && code <= 0x0f) || code == 0x14; }

struct SfpScales {
  EepromScale celsius = celsius_at;
  EepromScale tx = dbm_at;
  EepromScale rx = dbm_at;
};

// Such a module gives raw counts, and constants with which to scale them.
SfpScales external_calibration() {
  const auto linear = [](const EepromBytes& bytes, double count, unsigned constants) {
    return count * bytes.word(constants) / 256 + bytes.signed_word(constants + 2);
  };
  return {[linear](const EepromBytes& bytes, unsigned at) {
            return linear(bytes, bytes.signed_word(at), 84) / 256;
          },
          [linear](const EepromBytes& bytes, unsigned at) {
            return dbm_of_milliwatts(linear(bytes, bytes.word(at), 80) / 1e4);
          },
          [](const EepromBytes& bytes, unsigned at) {
            double power = 0;
            for (unsigned constant = 56; constant <= 72; constant += 4)
              power = power * bytes.word(at) + bytes.real(constant);
            return dbm_of_milliwatts(power / 1e4);
          }};
}

Result<Transceiver> read_sff8472(const EepromReader& read) {
  constexpr unsigned kRj45 = 0x22;
  VERBENA_ASSIGN(const auto id, EepromBytes::read(read, {0, 96}));
  Transceiver module{id.text(20), id.text(40), id.text(68), id.bit(8, 2) || id.byte(2) == kRj45};
  // Bit 2 means that the diagnostics can be reached only by a write.
  if (module.is_copper || !id.bit(92, 6) || id.bit(92, 2)) return module;
  VERBENA_ASSIGN(const auto values, EepromBytes::read(read, {0, 106, 0, 0x51}));
  const SfpScales scale = id.bit(92, 4) ? external_calibration() : SfpScales();
  module.celsius = scale.celsius(values, 96);
  module.lanes = {{1, scale.rx(values, 104), scale.tx(values, 102)}};
  module.celsius_limits = limits_at(values, 0, scale.celsius);
  module.tx_limits = limits_at(values, 24, scale.tx);
  module.rx_limits = limits_at(values, 32, scale.rx);
  return module;
}

Result<Transceiver> read_sff8636(const EepromReader& read, const EepromBytes& head) {
  VERBENA_ASSIGN(const auto id, EepromBytes::read(read, {147, 74}));
  Transceiver module{id.text(148), id.text(168), id.text(196), is_copper_technology(id.byte(147) >> 4U)};
  const bool is_ready = !head.bit(2, 0);
  if (module.is_copper || !is_ready) return module;
  VERBENA_ASSIGN(const auto values, EepromBytes::read(read, {22, 36}));
  // The standard has no bit for a module without monitors. This is how ethtool tells one.
  if (values.word(22) == 0 || values.word(22) == 0xFFFF) return module;
  module.celsius = celsius_at(values, 22);
  for (unsigned lane = 0; lane < 4; ++lane)
    module.lanes.push_back({lane + 1, dbm_at(values, 34 + 2 * lane), dbm_at(values, 50 + 2 * lane)});
  if (!id.bit(220, 2)) drop_unmeasured(module, &OpticalLane::tx_dbm);
  if (head.bit(2, 2)) return module;  // flat memory
  if (const auto limits = read_upper_page(read, {128, 72, 3}, module)) {
    module.celsius_limits = limits_at(*limits, 128, celsius_at);
    module.rx_limits = limits_at(*limits, 176, dbm_at);
    module.tx_limits = limits_at(*limits, 192, dbm_at);
  }
  return module;
}

Result<Transceiver> read_cmis(const EepromReader& read, const EepromBytes& head) {
  VERBENA_ASSIGN(const auto id, EepromBytes::read(read, {129, 84}));
  Transceiver module{id.text(129), id.text(148), id.text(166), is_copper_technology(id.byte(212))};
  if (module.is_copper || head.bit(2, 7)) return module;  // flat memory
  VERBENA_ASSIGN(const auto heat, EepromBytes::read(read, {14, 2}));
  module.celsius = celsius_at(heat, 14);
  if (const auto limits = read_upper_page(read, {128, 72, 2}, module)) {
    module.celsius_limits = limits_at(*limits, 128, celsius_at);
    module.tx_limits = limits_at(*limits, 176, dbm_at);
    module.rx_limits = limits_at(*limits, 192, dbm_at);
  }
  // Older drivers cannot reach this page.
  const auto values = read_upper_page(read, {154, 48, 0x11}, module);
  for (unsigned lane = 0; values && lane < 8; ++lane) {
    if (id.bit(210, lane)) continue;
    module.lanes.push_back({lane + 1, dbm_at(*values, 186 + 2 * lane), dbm_at(*values, 154 + 2 * lane)});
  }
  const auto monitors = read_upper_page(read, {160, 1, 1}, module);
  if (!monitors || !monitors->bit(160, 1)) drop_unmeasured(module, &OpticalLane::tx_dbm);
  if (!monitors || !monitors->bit(160, 2)) drop_unmeasured(module, &OpticalLane::rx_dbm);
  return module;
}

}  // namespace

Result<Transceiver> read_transceiver(const EepromReader& read) {
  VERBENA_ASSIGN(const auto head, EepromBytes::read(read, {0, 3}));
  switch (head.byte(0)) {  // SFF-8024's identifiers
    case 0x02:
    case 0x03:
    case 0x0b: return read_sff8472(read);
    case 0x0c:
    case 0x0d:
    case 0x11: return read_sff8636(read, head);
    case 0x18:
    case 0x19:
    case 0x1b:
    case 0x1e:
    case 0x1f:
    case 0x20:
    case 0x21: return read_cmis(read, head);
    default:
      return fail(Cause::unsupported,
                  fmt::format("the module is of a type that verbena does not know ({:02X}h)", head.byte(0)));
  }
}

}  // namespace verbena
