#include "base/units.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <span>

#include "base/text.hpp"

namespace verbena {
namespace {

struct UnitScale {
  std::string_view name;
  double factor;
};

constexpr std::array<UnitScale, 8> kDurationUnits{
    {{"ns", 1e-9}, {"us", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"m", 60}, {"min", 60}, {"h", 3600}, {"d", 86400}}};
constexpr std::array<UnitScale, 14> kSizeUnits{{{"", 1},
                                                {"b", 1},
                                                {"k", 0x1p10},
                                                {"kib", 0x1p10},
                                                {"kb", 1e3},
                                                {"m", 0x1p20},
                                                {"mib", 0x1p20},
                                                {"mb", 1e6},
                                                {"g", 0x1p30},
                                                {"gib", 0x1p30},
                                                {"gb", 1e9},
                                                {"t", 0x1p40},
                                                {"tib", 0x1p40},
                                                {"tb", 1e12}}};
constexpr double kLongestSeconds = 10 * 366 * 86400.0;

std::string_view take_prefix(std::string_view& text, std::string_view characters) {
  const std::string_view prefix = text.substr(0, text.find_first_not_of(characters));
  text = trim(text.substr(prefix.size()));
  return prefix;
}

// Takes one number with its unit from the front of lower-case `text`.
std::optional<double> take_quantity(std::string_view& text, std::span<const UnitScale> units) {
  const auto number = parse_double(take_prefix(text, "0123456789."));
  const auto unit =
      std::ranges::find(units, take_prefix(text, "abcdefghijklmnopqrstuvwxyz"), &UnitScale::name);
  if (!number || unit == units.end()) return std::nullopt;
  return *number * unit->factor;
}

// Three significant digits at most, with no trailing zeros.
std::string short_number(double value) {
  std::string text = fmt::format("{:.{}f}", value,
                                 std::abs(value) >= 100  ? 0
                                 : std::abs(value) >= 10 ? 1
                                                         : 2);
  if (text.find('.') != std::string::npos) {
    text.erase(text.find_last_not_of('0') + 1);
    if (text.back() == '.') text.pop_back();
  }
  return text;
}

std::string with_prefix(double value, double step, std::initializer_list<std::string_view> units) {
  const auto* unit = units.begin();
  for (; std::abs(value) >= step - 0.5 && unit + 1 != units.end(); ++unit) value /= step;
  return short_number(value) + std::string(*unit);
}

}  // namespace

Result<Duration> parse_duration(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  if (lower == "0") return Duration::zero();
  std::string_view rest = lower;
  double seconds = 0;
  do {
    const auto part = take_quantity(rest, kDurationUnits);
    if (!part) return invalid(quoted_text(text) + " is not a duration; write it like 250ms, 5s or 2m");
    seconds += *part;
  } while (!rest.empty());
  if (seconds > kLongestSeconds) return invalid(quoted_text(text) + " is longer than ten years");
  return from_seconds(seconds);
}

Result<std::uint64_t> parse_size(std::string_view text) {
  if (const auto exact = parse_uint(text)) return *exact;
  const std::string lower = to_lower(trim(text));
  std::string_view rest = lower;
  const auto bytes = take_quantity(rest, kSizeUnits);
  if (!bytes || !rest.empty()) {
    return invalid(quoted_text(text) + " is not a size; write it like 8, 64KiB or 8MiB");
  }
  if (*bytes >= 0x1p63) return invalid(quoted_text(text) + " is too large a size");
  return static_cast<std::uint64_t>(std::llround(*bytes));
}

std::string format_duration(Duration duration) {
  const double seconds = to_seconds(duration);
  if (seconds == 0) return "0s";
  if (std::abs(seconds) < 1) return with_prefix(seconds * 1e9, 1000, {"ns", "us", "ms"});
  if (seconds < 60) return short_number(seconds) + "s";
  const auto two_units = [whole = std::llround(seconds)](int large, char large_name, int small,
                                                         char small_name) {
    const auto rest = whole % large / small;
    return fmt::format("{}{}", whole / large, large_name) +
           (rest ? fmt::format("{}{}", rest, small_name) : "");
  };
  if (seconds < 3600) return two_units(60, 'm', 1, 's');
  return seconds < 86400 ? two_units(3600, 'h', 60, 'm') : two_units(86400, 'd', 3600, 'h');
}

std::string format_bytes(std::uint64_t bytes) {
  return with_prefix(static_cast<double>(bytes), 1024,
                     {" B", " KiB", " MiB", " GiB", " TiB", " PiB", " EiB"});
}

std::string format_bit_rate(double bytes_per_second) {
  return with_prefix(bytes_per_second * 8, 1000, {" b/s", " kb/s", " Mb/s", " Gb/s", " Tb/s"});
}

std::string format_count(double count) { return with_prefix(count, 1000, {"", "k", "M", "G", "T", "P"}); }

}  // namespace verbena
