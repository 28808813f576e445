#include "base/json_writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "base/text.hpp"

namespace verbena {
namespace {

bool needs_no_escape(char c) { return c >= ' ' && c <= '~' && c != '"' && c != '\\'; }

void append_escaped(std::string& out, std::string_view text) {
  for (const char c : valid_utf8(text)) {
    const auto byte = static_cast<unsigned char>(c);
    if (c == '\n') {
      out += "\\n";
    } else if (byte < 0x20 || byte == 0x7F) {
      out += fmt::format("\\u{:04x}", byte);
    } else {
      if (c == '"' || c == '\\') out += '\\';
      out += c;
    }
  }
}

}  // namespace

JsonWriter& JsonWriter::open(char opening, char closing) {
  separate();
  text_ += opening;
  closers_ += closing;
  first_ = true;
  return *this;
}

JsonWriter& JsonWriter::end() {
  const char closing = closers_.back();
  closers_.pop_back();
  if (!first_) break_line();
  text_ += closing;
  first_ = false;
  return *this;
}

JsonWriter& JsonWriter::key(std::string_view name) {
  value(name);
  text_ += layout_ == Layout::indented ? ": " : ":";
  after_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::value(std::string_view text) {
  separate();
  text_ += '"';
  if (std::ranges::all_of(text, needs_no_escape)) {
    text_ += text;
  } else {
    append_escaped(text_, text);
  }
  text_ += '"';
  return *this;
}

JsonWriter& JsonWriter::value(double number) {
  return std::isfinite(number) ? raw(fmt::format("{}", number)) : null();
}

JsonWriter& JsonWriter::raw(std::string_view json) {
  separate();
  text_ += json;
  return *this;
}

std::string JsonWriter::finish() {
  while (!closers_.empty()) end();
  text_ += '\n';
  return std::move(text_);
}

void JsonWriter::separate() {
  if (std::exchange(after_key_, false)) return;
  if (!std::exchange(first_, false)) text_ += ',';
  if (!closers_.empty()) break_line();
}

void JsonWriter::break_line() {
  if (layout_ == Layout::one_line) return;
  text_ += '\n';
  text_.append(2 * closers_.size(), ' ');
}

}  // namespace verbena
