// parse_json: the one place that includes nlohmann-json.
#include <fmt/core.h>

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
  };

  const char& operator*() const { return *at; }
  LineCursor& operator++() {
    if (*at == '\n') ++lines->next;
    if (*at != '\n' && *at != ' ') lines->of_last_token = lines->next;
    ++at;
    return *this;
  }
  bool operator==(const LineCursor& other) const { return at == other.at; }

  const char* at;
  Lines* lines;
};

class NodeBuilder {
 public:
  NodeBuilder(const DocumentLimits& limits, const LineCursor::Lines& lines)
      : limits_(limits), lines_(lines) {}

  bool null() { return add(Node::Kind::null, {}); }
  bool boolean(bool value) { return add(Node::Kind::boolean, value ? "true" : "false"); }
  bool number_integer(std::int64_t value) { return add(Node::Kind::number, std::to_string(value)); }
  bool number_unsigned(std::uint64_t value) { return add(Node::Kind::number, std::to_string(value)); }
  bool number_float(double /*value*/, const std::string& text) { return add(Node::Kind::number, text); }
  bool string(const std::string& text) { return add(Node::Kind::string, text); }
  static bool binary(const nlohmann::json::binary_t& /*bytes*/) { return false; }
  bool start_object(std::size_t /*size*/) { return open(Node::Kind::object); }
  bool start_array(std::size_t /*size*/) { return open(Node::Kind::array); }
  bool end_object() { return close(); }
  bool end_array() { return close(); }
  bool key(const std::string& name) {
    key_ = name;
    return true;
  }

  bool parse_error(std::size_t /*position*/, const std::string& /*token*/, const std::exception& error) {
    std::string_view what = error.what();
    if (what.find("unexpected end of input") != std::string_view::npos ||
        what.find("missing closing quote") != std::string_view::npos) {
      return refuse(values_ == 0 ? "there is no JSON here" : "the JSON is cut short");
    }
    if (const auto dash = what.find(" - "); dash != std::string_view::npos) what.remove_prefix(dash + 3);
    return refuse("not valid JSON: " + printable(what.substr(0, 120)));
  }

  Result<Node> finish() {
    if (!problem_.empty()) return invalid(problem_);
    return std::move(root_);
  }

 private:
  bool add(Node::Kind kind, std::string text) {
    if (++values_ > limits_.values) return refuse(fmt::format("more than {} values", limits_.values));
    last_ = open_.empty() ? &root_ : &open_.back()->items.emplace_back();
    last_->kind = kind;
    last_->line = lines_.of_last_token;
    last_->key = std::exchange(key_, {});
    last_->text = std::move(text);
    return true;
  }

  bool open(Node::Kind kind) {
    if (open_.size() >= limits_.depth) return refuse(fmt::format("nested more than {} deep", limits_.depth));
    if (!add(kind, {})) return false;
    open_.push_back(last_);
    return true;
  }

  bool close() {
    open_.pop_back();
    return true;
  }

  bool refuse(std::string_view message) {
    problem_ = fmt::format("line {}: {}", lines_.of_last_token, message);
    return false;
  }

  const DocumentLimits& limits_;
  const LineCursor::Lines& lines_;
  Node root_;
  Node* last_ = nullptr;
  std::vector<Node*> open_;
  std::string key_;
  std::string problem_;
  std::size_t values_ = 0;
};

}  // namespace

Result<Node> parse_json(std::string_view bytes, const DocumentLimits& limits) {
  if (bytes.size() > limits.bytes) return invalid("larger than the limit of " + format_bytes(limits.bytes));
  VERBENA_ASSIGN(const std::string text, decode_text_file(bytes));
  LineCursor::Lines lines;
  NodeBuilder builder(limits, lines);
  nlohmann::json::sax_parse(LineCursor{text.data(), &lines}, LineCursor{text.data() + text.size(), &lines},
                            &builder, nlohmann::json::input_format_t::json, /*strict=*/true,
                            /*ignore_comments=*/true);
  return builder.finish();
}

}  // namespace verbena
