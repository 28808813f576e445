#include "explain/log/line_time.hpp"

#include <algorithm>
#include <cctype>
#include <cstdint>

namespace verbena::explain {
namespace {

namespace chrono = std::chrono;

// A leap year, so that every day is valid.
constexpr int kNoYear = 2000;

// Takes the parts of a time from a text. Once one is missing, all are.
class TimeCursor {
 public:
  explicit TimeCursor(std::string_view text) : rest_(text) {}

  std::int64_t digits(std::size_t least, std::size_t most) {
    std::int64_t value = 0;
    std::size_t count = 0;
    for (; count < most && at_digit(); ++count, rest_.remove_prefix(1)) value = value * 10 + (rest_[0] - '0');
    good_ &= count >= least;
    return value;
  }
  bool skip(std::string_view letters) {
    if (rest_.empty() || letters.find(rest_[0]) == std::string_view::npos) return false;
    rest_.remove_prefix(1);
    return true;
  }
  void need(std::string_view letters) { good_ &= skip(letters); }

  Duration fraction() {
    Duration sum{};
    if (rest_.size() < 2 || std::isdigit(static_cast<unsigned char>(rest_[1])) == 0 || !skip(".,"))
      return sum;
    for (Duration unit = chrono::milliseconds(100); at_digit(); unit /= 10) sum += unit * digits(1, 1);
    return sum;
  }

  // With the time of day that comes next.
  std::optional<WallTime> on_day(std::int64_t year, std::int64_t month, std::int64_t day) {
    const std::int64_t hour = digits(2, 2);
    need(":");
    const std::int64_t minute = digits(2, 2);
    need(":");
    const std::int64_t second = digits(2, 2);
    const chrono::year_month_day date{chrono::year(static_cast<int>(year)),
                                      chrono::month(static_cast<unsigned>(month)),
                                      chrono::day(static_cast<unsigned>(day))};
    if (!good_ || year < 1990 || year > 2200 || !date.ok() || hour > 23 || minute > 59 || second > 60)
      return {};
    return chrono::sys_days(date) + chrono::seconds((hour * 60 + minute) * 60 + second) + fraction();
  }

  std::optional<Duration> zone() {
    if (skip("Z")) return Duration();
    TimeCursor after = *this;
    after.skip(" ");
    const bool is_west = after.rest_.starts_with('-');
    after.need("+-");
    const std::int64_t hours = after.digits(2, 2);
    after.skip(":");
    const chrono::minutes offset(hours * 60 + after.digits(2, 2));
    if (!after.good_ || hours > 14) return {};
    *this = after;
    return is_west ? -offset : offset;
  }

  bool good() const { return good_; }
  std::string_view rest() const { return rest_; }

 private:
  bool at_digit() const { return !rest_.empty() && std::isdigit(static_cast<unsigned char>(rest_[0])) != 0; }

  std::string_view rest_;
  bool good_ = true;
};

std::optional<LineTime> dated_time(TimeCursor& at) {
  const std::int64_t year = at.digits(4, 4);
  at.need("-/");
  const std::int64_t month = at.digits(2, 2);
  at.need("-/");
  const std::int64_t day = at.digits(2, 2);
  at.need("T _-:");
  const auto time = at.on_day(year, month, day);
  if (!time) return {};
  const auto offset = at.zone();
  return LineTime{*time - offset.value_or(Duration()), offset.has_value()};
}

// PyTorch leaves out the month's leading zero, and newer glog adds the year.
std::optional<LineTime> glog_time(TimeCursor& at) {
  at.need("IWEF");
  const std::int64_t date = at.digits(3, 8);
  at.need(" ");
  const bool has_year = date > 9999;
  const auto time = at.on_day(has_year ? date / 10000 : kNoYear, date / 100 % 100, date % 100);
  return time ? std::optional(LineTime{*time, false, has_year}) : std::nullopt;
}

std::optional<LineTime> syslog_time(TimeCursor& at) {
  const std::string_view name = at.rest().substr(0, 4);
  const std::size_t place = std::string_view("Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec ").find(name);
  if (name.size() < 4 || place % 4 != 0) return {};
  at = TimeCursor(at.rest().substr(4));
  at.skip(" ");
  const std::int64_t day = at.digits(1, 2);
  at.need(" ");
  const auto time = at.on_day(kNoYear, static_cast<std::int64_t>(place / 4 + 1), day);
  return time ? std::optional(LineTime{*time, false, false}) : std::nullopt;
}

std::optional<LineTime> epoch_time(TimeCursor& at) {
  const std::int64_t seconds = at.digits(10, 10);
  if (!at.good() || !at.rest().starts_with('.') || seconds < 1'000'000'000 || seconds > 4'000'000'000)
    return {};
  return LineTime{WallTime(chrono::seconds(seconds)) + at.fraction(), true};
}

}  // namespace

std::optional<LineTime> take_time(std::string_view& text) {
  for (const auto form : {dated_time, glog_time, epoch_time, syslog_time}) {
    TimeCursor at(text);
    if (const auto time = form(at)) {
      text = at.rest();
      return time;
    }
  }
  return {};
}

WallTime with_year(WallTime yearless, WallTime latest) {
  const auto midnight = chrono::floor<chrono::days>(yearless);
  const chrono::year_month_day date(midnight);
  const auto in = [&](chrono::year year) {
    return chrono::sys_days(year / date.month() / date.day()) + (yearless - midnight);
  };
  const chrono::year year = std::clamp(chrono::year_month_day(chrono::floor<chrono::days>(latest)).year(),
                                       chrono::year(1990), chrono::year(2200));
  return in(year) <= latest ? in(year) : in(year - chrono::years(1));
}

}  // namespace verbena::explain
