// parse_toml: the one place that includes toml++.
#include <fmt/core.h>
#include <toml++/toml.h>

#include <algorithm>
#include <sstream>

#include "base/text.hpp"
#include "config/toml.hpp"

namespace verbena {
namespace {

Failure too_deep(std::size_t line) {
  return invalid(fmt::format("line {}: nested more than {} deep", line, kTomlLimits.depth));
}

// toml++ limits the nesting of values but not of dotted keys, and recurses over both.
Result<> check_dotted_keys(std::string_view text) {
  constexpr std::ptrdiff_t kMostDots = 256;
  std::size_t number = 0;
  for (const std::string_view line : split_lines(text)) {
    ++number;
    if (!trim(line).starts_with('#') && std::ranges::count(line, '.') > kMostDots) {
      return invalid(fmt::format("line {}: more than {} dots on one line", number, kMostDots));
    }
  }
  return {};
}

void copy_scalar(const toml::node& source, Node& node) {
  node.kind = source.is_number()    ? Node::Kind::number
              : source.is_boolean() ? Node::Kind::boolean
                                    : Node::Kind::string;
  if (const auto* text = source.as_string()) {
    node.text = text->get();
  } else if (const auto* integer = source.as_integer()) {
    node.text = std::to_string(integer->get());
  } else if (const auto* real = source.as_floating_point()) {
    node.text = fmt::format("{}", real->get());
  } else {
    std::ostringstream stream;
    stream << toml::node_view(source);
    node.text = stream.str();
  }
}

Result<> copy_node(const toml::node& source, std::size_t depth, Node& node) {
  node.line = std::max<std::uint32_t>(source.source().begin.line, 1);
  if (depth > kTomlLimits.depth) return too_deep(node.line);
  if (const auto* table = source.as_table()) {
    node.kind = Node::Kind::object;
    for (const auto& [key, member] : *table) {
      node.items.push_back({.key = std::string(key.str())});
      VERBENA_TRY(copy_node(member, depth + 1, node.items.back()));
    }
    std::ranges::stable_sort(node.items, {}, &Node::line);
  } else if (const auto* array = source.as_array()) {
    node.kind = Node::Kind::array;
    for (const auto& item : *array) VERBENA_TRY(copy_node(item, depth + 1, node.items.emplace_back()));
  } else {
    copy_scalar(source, node);
  }
  return {};
}

}  // namespace

Result<Node> parse_toml(std::string_view bytes) {
  if (bytes.size() > kTomlLimits.bytes) {
    return invalid("larger than the limit of " + format_bytes(kTomlLimits.bytes));
  }
  VERBENA_ASSIGN(const std::string text, decode_text_file(bytes));
  VERBENA_TRY(check_dotted_keys(text));
  try {
    Node root;
    VERBENA_TRY(copy_node(toml::parse(text), 0, root));
    return root;
  } catch (const toml::parse_error& error) {
    return invalid(fmt::format("line {}: not valid TOML: {}", error.source().begin.line,
                               printable(error.description())));
  }
}

}  // namespace verbena
