#include "base/document.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>

#include "base/text.hpp"

namespace verbena {
namespace {

bool is_scalar(const Node& node) {
  return node.kind == Node::Kind::string || node.kind == Node::Kind::number ||
         node.kind == Node::Kind::boolean;
}

Failure expected_other(const Node& node, std::string_view wanted) {
  const std::string found = is_scalar(node)                   ? quoted_text(node.text)
                            : node.kind == Node::Kind::array  ? "a list"
                            : node.kind == Node::Kind::object ? "an object"
                                                              : "null";
  return node.reject(fmt::format("expected {}, found {}", wanted, found));
}

template <class T>
Result<> convert_integer(const Node& node, T& out) {
  const auto store = [&out](auto value) {
    if (!value || !std::in_range<T>(*value)) return false;
    out = static_cast<T>(*value);
    return true;
  };
  if (store(parse_uint(node.text)) || store(parse_int(node.text))) return {};
  const auto real = parse_double(node.text);  // 4.0, as spreadsheets and scripts write 4
  if (real && std::abs(*real) < 0x1p53 && *real == std::floor(*real) &&
      store(std::optional(static_cast<std::int64_t>(*real)))) {
    return {};
  }
  return expected_other(node, fmt::format("a whole number from {} to {}", std::numeric_limits<T>::min(),
                                          std::numeric_limits<T>::max()));
}

template <class T>
Result<> store_parsed(const Node& node, const Result<T>& parsed, T& out) {
  if (!parsed) return node.reject(parsed.error().message);
  out = *parsed;
  return {};
}

std::string plain_key(std::string_view key) {
  std::string plain = to_lower(trim(key));
  std::ranges::replace(plain, '-', '_');
  return plain;
}

}  // namespace

Result<> convert(const Node& node, std::string& out) {
  if (!is_scalar(node)) return expected_other(node, "text");
  out = node.text;
  return {};
}

Result<> convert(const Node& node, bool& out) {
  const std::string word = to_lower(trim(node.text));
  const bool yes = word == "true" || word == "yes" || word == "on" || word == "1";
  if (!yes && word != "false" && word != "no" && word != "off" && word != "0") {
    return expected_other(node, "true or false");
  }
  out = yes;
  return {};
}

Result<> convert(const Node& node, double& out) {
  const auto number = parse_double(node.text);
  if (!number) return expected_other(node, "a number");
  out = *number;
  return {};
}

Result<> convert(const Node& node, int& out) { return convert_integer(node, out); }
Result<> convert(const Node& node, unsigned& out) { return convert_integer(node, out); }
Result<> convert(const Node& node, std::int64_t& out) { return convert_integer(node, out); }
Result<> convert(const Node& node, std::uint64_t& out) { return convert_integer(node, out); }
Result<> convert(const Node& node, Duration& out) {
  return store_parsed(node, parse_duration(node.text), out);
}

Result<> convert(const Node& node, std::vector<std::string>& out) {
  if (is_scalar(node)) {
    out = {std::string(node.text)};
    return {};
  }
  if (node.kind != Node::Kind::array) return expected_other(node, "a list");
  out.clear();
  for (const Node& item : node.items) VERBENA_TRY(convert(item, out.emplace_back()));
  return {};
}

Fields::Fields(const Node& object) : object_(object) {
  if (object.kind != Node::Kind::object) status_ = expected_other(object, "an object with keys");
}

const Node* Fields::take(std::string_view name) {
  const std::string& wanted = known_.emplace_back(plain_key(name));
  for (const Node& member : object_.items) {
    if (plain_key(member.key) == wanted) return member.kind == Node::Kind::null ? nullptr : &member;
  }
  return nullptr;
}

bool Fields::read_size(std::string_view name, std::uint64_t& bytes) {
  const Node* node = take(name);
  return node != nullptr && check(store_parsed(*node, parse_size(node->text), bytes));
}

const NodeItems& Fields::list(std::string_view name) {
  static const Node none;
  const Node* node = take(name);
  if (node == nullptr) return none.items;
  if (node->kind == Node::Kind::array) return node->items;
  check(expected_other(*node, "a list"));
  return none.items;
}

void Fields::missing(std::string_view name) { check(object_.reject(fmt::format("'{}' is missing", name))); }

bool Fields::check(const Result<>& result) {
  if (!result && status_) status_ = result;
  return result.has_value();
}

Result<> Fields::finish() const {
  if (object_.kind != Node::Kind::object) return status_;
  std::set<std::string> seen;
  for (const Node& member : object_.items) {
    const std::string key = plain_key(member.key);
    if (!seen.insert(key).second) return member.reject("this key is given twice");
    if (std::ranges::find(known_, key) != known_.end()) continue;
    const auto meant = closest_word(key, known_);
    return member.reject(meant ? fmt::format("unknown key; did you mean '{}'?", *meant)
                               : "unknown key; the keys here are " + join(known_, ", "));
  }
  return status_;
}

}  // namespace verbena
