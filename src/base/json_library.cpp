// parse_json: the one place that includes nlohmann-json.
#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <nlohmann/json.hpp>

#include "base/document.hpp"
#include "base/text.hpp"

namespace verbena {
namespace {

// The parser tells its callbacks no position, so its iterator counts the lines that it passes.
struct LineCursor {
  using iterator_category = std::input_iterator_tag;
  using value_type = char;
  using difference_type = std::ptrdiff_t;
  using pointer = const char*;
  using reference = const char&;

  struct Lines {
    std::uint32_t next = 1;
    std::uint32_t of_last_token = 1;
    // The parser keeps all that it has read since the last string or number, and an error copies that several
    // times with 8 bytes for each control character. So the input ends early when there are too many.
    std::size_t controls = 0;
    std::size_t most_controls = 0;
    const char* end = nullptr;
  };

  const char& operator*() const { return *at; }
  LineCursor& operator++() {
    const auto passed = static_cast<unsigned char>(*at++);
    if (passed > ' ') {
      lines->of_last_token = lines->next;
    } else if (passed < ' ') {
      if (passed == '\n') ++lines->next;
      if (++lines->controls > lines->most_controls) at = lines->end;
    }
    return *this;
  }
  bool operator==(const LineCursor& other) const { return at == other.at; }

  const char* at;
  Lines* lines;
};

// Each value but the first follows one of these marks, and takes a byte itself.
std::size_t most_json_values(std::string_view text) {
  const auto marks = std::ranges::count_if(text, [](char c) { return c == ',' || c == '[' || c == '{'; });
  return 1 + std::min(static_cast<std::size_t>(marks), text.size() / 2 + 64);
}

class NodeBuilder {
 public:
  NodeBuilder(std::string_view text, const DocumentLimits& limits, LineCursor::Lines& lines)
      : limits_(limits),
        lines_(lines),
        builder_(std::min(limits.values, most_json_values(text)), text.size() + 1) {}

  bool null() { return add(Node::Kind::null, {}); }
  bool boolean(bool value) { return add(Node::Kind::boolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return integer(value); }
  bool number_unsigned(std::uint64_t value) { return integer(value); }
  bool number_float(double /*value*/, const std::string& text) { return token(Node::Kind::number, text); }
  bool string(const std::string& text) { return token(Node::Kind::string, text); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Node::Kind::object); }
  bool start_array(std::size_t /*size*/) { return open(Node::Kind::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(const std::string& name) {
    lines_.controls = 0;
    builder_.key(name);
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    std::string_view what = error.what();
    if (what.find("unexpected end of input") != std::string_view::npos ||
        what.find("missing closing quote") != std::string_view::npos) {
      return refuse(builder_.empty() ? "there is no JSON here" : "the JSON is cut short");
    }
    if (const auto dash = what.find(" - "); dash != std::string_view::npos) what.remove_prefix(dash + 3);
    return refuse("not valid JSON: " + printable(what.substr(0, 120)));
  }

  Result<Document> finish() {
    if (lines_.controls > lines_.most_controls) refuse("too many line breaks and tabs without a value");
    if (!problem_.empty()) return invalid(problem_);
    return builder_.finish();
  }

 private:
  bool add(Node::Kind kind, std::string_view text) {
    if (builder_.is_full()) return refuse(fmt::format("more than {} values", limits_.values));
    builder_.add(kind, lines_.of_last_token, text);
    return true;
  }

  bool token(Node::Kind kind, std::string_view text) {
    lines_.controls = 0;
    return add(kind, text);
  }

  bool integer(auto value) {
    std::array<char, 20> digits{};
    return token(Node::Kind::number, {digits.data(), std::to_chars(digits.begin(), digits.end(), value).ptr});
  }

  bool open(Node::Kind kind) {
    if (builder_.depth() >= limits_.depth)
      return refuse(fmt::format("nested more than {} deep", limits_.depth));
    return add(kind, {});
  }

  bool close() {
    builder_.close();
    return true;
  }

  bool refuse(std::string_view message) {
    problem_ = fmt::format("line {}: {}", lines_.of_last_token, message);
    return false;
  }

  const DocumentLimits& limits_;
  LineCursor::Lines& lines_;
  DocumentBuilder builder_;
  std::string problem_;
};

}  // namespace

Result<Document> parse_json(std::string_view bytes, const DocumentLimits& limits) {
  if (bytes.size() > limits.bytes) return invalid("larger than the limit of " + format_bytes(limits.bytes));
  std::string decoded;
  std::string_view text = bytes;
  if (!is_plain_text(bytes)) {
    VERBENA_ASSIGN(decoded, decode_text_file(bytes));
    text = decoded;
  }
  LineCursor::Lines lines{.most_controls = 64 * kKiB + text.size() / 16, .end = text.data() + text.size()};
  NodeBuilder builder(text, limits, lines);
  nlohmann::json::sax_parse(LineCursor{text.data(), &lines}, LineCursor{lines.end, &lines}, &builder,
                            nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  return builder.finish();
}

}  // namespace verbena
