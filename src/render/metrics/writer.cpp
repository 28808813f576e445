#include "render/metrics/writer.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>

#include "base/text.hpp"

namespace verbena {
namespace {

using namespace std::string_view_literals;

constexpr std::size_t kUsualLabelBytes = 96;

// The text format must be UTF-8, and has escapes for three characters alone. Other control characters would
// reach the terminal of whoever runs `metrics`. Each byte that cannot be written becomes U+FFFD and two hex
// digits, as does each of U+FFFD itself, so that texts that differ never look the same.
void append_escaped(std::string& out, std::string_view text) {
  constexpr std::string_view kMark = "\xEF\xBF\xBD";
  constexpr std::string_view kDigits = "0123456789abcdef";
  while (!text.empty()) {
    const auto byte = static_cast<unsigned char>(text.front());
    const std::size_t length = byte < ' ' || byte == 0x7F || text.starts_with(kMark) ? 0 : utf8_length(text);
    if (byte == '\n') {
      out += "\\n";
    } else if (length == 0) {
      out.append(kMark).append({kDigits[byte >> 4U], kDigits[byte & 0xFU]});
    } else {
      if (byte == '\\' || byte == '"') out += '\\';
      out += text.substr(0, length);
    }
    text.remove_prefix(std::max<std::size_t>(length, 1));
  }
}

bool needs_no_escape(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; });
}

// A scrape is thousands of short pieces, and to grow the text for each is most of its cost.
void append_pieces(auto& out, auto... pieces) {
  const std::size_t start = out.size();
  out.resize(start + (pieces.size() + ...));
  char* end = &out[start];
  ((end += pieces.copy(end, pieces.size())), ...);
}

template <class Number>
std::string_view write_number(std::array<char, 32>& buffer, Number value) {
  return {buffer.data(), std::to_chars(buffer.data(), buffer.data() + buffer.size(), value).ptr};
}

}  // namespace

Labels::Labels(std::initializer_list<std::pair<std::string_view, std::string_view>> pairs) {
  for (const auto& [name, value] : pairs) add(name, value);
}

Labels& Labels::add(std::string_view name, std::string_view value) {
  std::string escaped;
  if (!needs_no_escape(value)) {
    append_escaped(escaped, value);
    value = escaped;
  }
  if (text_.empty()) text_.reserve(kUsualLabelBytes);
  append_pieces(text_, text_.empty() ? ""sv : ","sv, name, "=\""sv, value, "\""sv);
  return *this;
}

Labels Labels::with(std::string_view name, std::string_view value) const {
  Labels more;
  more.text_.reserve(text_.size() + kUsualLabelBytes);
  more.text_ = text_;
  more.add(name, value);
  return more;
}

std::string_view to_string(MetricType type) { return type == MetricType::gauge ? "gauge" : "counter"; }

void MetricFamily::add(const Labels& labels, double value) {
  if (!std::isfinite(value)) return;
  constexpr double kExactBelow = 0x1p53;
  std::array<char, 32> buffer{};
  const bool whole = std::abs(value) < kExactBelow && value == std::trunc(value);
  add_line(labels,
           whole ? write_number(buffer, static_cast<std::int64_t>(value)) : write_number(buffer, value));
}

void MetricFamily::add_whole(const Labels& labels, std::uint64_t value) {
  std::array<char, 32> buffer{};
  add_line(labels, write_number(buffer, value));
}

void MetricFamily::add_line(const Labels& labels, std::string_view value) {
  // One allocation then serves the eight ports of a usual node.
  if (lines_.empty()) lines_.reserve(8 * (name.size() + labels.text().size() + 24));
  if (labels.text().empty()) {
    append_pieces(lines_, std::string_view(name), " "sv, value, "\n"sv);
  } else {
    append_pieces(lines_, std::string_view(name), "{"sv, std::string_view(labels.text()), "} "sv, value,
                  "\n"sv);
  }
}

MetricFamily& MetricWriter::family(std::string_view name, MetricType type, std::string_view label_names,
                                   std::string_view help) {
  if (const auto found = by_name_.find(name); found != by_name_.end()) return *found->second;
  MetricFamily& made = families_.emplace_back(name, type, label_names, help, &memory_);
  by_name_.emplace(made.name, &made);
  return made;
}

std::string MetricWriter::text(std::string_view more) const {
  std::size_t bytes = more.size();
  for (const MetricFamily& each : families_) {
    if (!each.lines().empty()) bytes += 2 * each.name.size() + each.help.size() + each.lines().size() + 32;
  }
  std::string out;
  out.reserve(bytes);
  for (const MetricFamily& each : families_) {
    if (each.lines().empty()) continue;
    out.append("# HELP ").append(each.name).append(" ").append(each.help);
    out.append("\n# TYPE ").append(each.name).append(" ").append(to_string(each.type)).append("\n");
    out += each.lines();
  }
  out += more;
  return out;
}

}  // namespace verbena
