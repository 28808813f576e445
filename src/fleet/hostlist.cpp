#include "fleet/hostlist.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdint>
#include <map>
#include <optional>

#include "base/text.hpp"

namespace verbena::fleet {
namespace {

using Names = std::vector<std::string>;

constexpr std::string_view kDigits = "0123456789";
constexpr std::size_t kMaxDigits = 9;
constexpr std::size_t kMaxNameBytes = 1024;

std::optional<std::uint64_t> plain_number(std::string_view text) {
  if (text.size() > kMaxDigits || text.find_first_not_of(kDigits) != std::string_view::npos)
    return std::nullopt;
  return parse_uint(text);
}

Failure too_many_names() { return invalid(fmt::format("it names more than {} nodes", kMaxNodes)); }

Failure too_long_names() { return invalid("its names take more than " + format_bytes(kMaxHostlistBytes)); }

std::size_t total_bytes(const Names& names) {
  std::size_t bytes = 0;
  for (const std::string& name : names) bytes += name.size();
  return bytes;
}

// "001-004,007"
Result<Names> expand_ranges(std::string_view ranges) {
  Names numbers;
  for (const std::string_view range : split(ranges, ',')) {
    const std::size_t dash = range.find('-');
    const std::string_view low = trim(range.substr(0, dash));
    const auto first = plain_number(low);
    const auto last = dash == std::string_view::npos ? first : plain_number(trim(range.substr(dash + 1)));
    if (!first || !last) return invalid(quoted_text(range) + " is not a number or a range such as 001-128");
    if (*last < *first) return invalid("the range " + quoted_text(range) + " runs backwards");
    if (numbers.size() + (*last - *first) >= kMaxNodes) return too_many_names();
    for (auto number = *first; number <= *last; ++number)
      numbers.push_back(fmt::format("{:0{}}", number, low.size()));
  }
  return numbers;
}

Result<Names> each_followed_by(const Names& heads, const Names& tails) {
  if (heads.size() * tails.size() > kMaxNodes) return too_many_names();
  if (heads.back().size() + tails.back().size() > kMaxNameBytes) {
    return invalid(fmt::format("a name is longer than {} bytes", kMaxNameBytes));
  }
  if (total_bytes(heads) * tails.size() + total_bytes(tails) * heads.size() > kMaxHostlistBytes)
    return too_long_names();
  Names names;
  for (const std::string& head : heads) {
    for (const std::string& tail : tails) names.push_back(head + tail);
  }
  return names;
}

// Takes from `text` the plain or bracketed part at its start.
Result<Names> take_part(std::string_view& text) {
  if (text.front() == ']') return invalid("a ']' has no '['");
  const bool bracketed = text.front() == '[';
  const std::size_t stop = text.find_first_of(bracketed ? "[]" : "[],\r\n\t ", 1);
  if (bracketed && (stop == std::string_view::npos || text[stop] != ']')) return invalid("a '[' has no ']'");
  const std::string_view part = text.substr(0, bracketed ? stop + 1 : stop);
  text.remove_prefix(part.size());
  if (!bracketed || part.find(':') != std::string_view::npos) return Names{std::string(part)};
  return expand_ranges(part.substr(1, part.size() - 2));
}

Result<Names> expand_items(std::string_view text) {
  constexpr std::string_view kSeparators = ",\r\n\t ";
  Names names;
  std::size_t bytes = 0;
  while (text.remove_prefix(std::min(text.find_first_not_of(kSeparators), text.size())), !text.empty()) {
    Names item{""};
    while (!text.empty() && kSeparators.find(text.front()) == std::string_view::npos) {
      VERBENA_ASSIGN(const Names part, take_part(text));
      VERBENA_ASSIGN(item, each_followed_by(item, part));
    }
    if (names.size() + item.size() > kMaxNodes) return too_many_names();
    bytes += total_bytes(item);
    if (bytes > kMaxHostlistBytes) return too_long_names();
    std::ranges::move(item, std::back_inserter(names));
  }
  if (names.empty()) return invalid("it names no node");
  return names;
}

// "001-004,007", from numbers in ascending order.
std::string compress_numbers(const Names& numbers) {
  Names ranges;
  for (std::size_t first = 0, last = 0; first < numbers.size(); first = ++last) {
    const auto successor = [&] {
      return fmt::format("{:0{}}", *plain_number(numbers[last]) + 1, numbers[first].size());
    };
    while (last + 1 < numbers.size() && numbers[last + 1] == successor()) ++last;
    ranges.push_back(first == last ? numbers[first] : numbers[first] + "-" + numbers[last]);
  }
  return numbers.size() == 1 ? numbers.front() : "[" + join(ranges, ",") + "]";
}

struct NumberedName {
  std::string prefix;
  std::string number;  // empty if the name has none
  std::string suffix;
};

// At the last number other than a port's: "mlx5_3/1", "gpu007:9742".
NumberedName split_at_number(const std::string& name) {
  const std::size_t mark = name.find_last_not_of(kDigits);
  const bool has_port = mark != std::string::npos && (name[mark] == '/' || name[mark] == ':');
  const std::size_t last = name.find_last_of(kDigits, has_port ? mark : std::string::npos);
  if (last == std::string::npos || name.find_first_of("[]") != std::string::npos) return {name};
  const std::size_t first = name.find_last_not_of(kDigits, last) + 1;
  if (last + 1 - first > kMaxDigits) return {name};
  return {name.substr(0, first), name.substr(first, last + 1 - first), name.substr(last + 1)};
}

}  // namespace

Result<Names> expand_hostlist(std::string_view text) {
  return expand_items(text).map_error([text](const Error& error) { return error.within(quoted_text(text)); });
}

std::string compress_hostlist(Names names) {
  std::ranges::sort(names, natural_less);
  std::map<std::pair<std::string, std::string>, Names> families;
  Names items;
  for (const std::string& name : names) {
    const NumberedName parts = split_at_number(name);
    (parts.number.empty() ? items : families[{parts.prefix, parts.suffix}])
        .push_back(parts.number.empty() ? name : parts.number);
  }
  for (const auto& [around, numbers] : families)
    items.push_back(around.first + compress_numbers(numbers) + around.second);
  std::ranges::sort(items, natural_less);
  return join(items, ",");
}

}  // namespace verbena::fleet
