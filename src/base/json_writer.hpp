#pragma once

#include <concepts>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/reading.hpp"

namespace verbena {

// Writes JSON as a stream, with no tree in between. Invalid UTF-8 becomes U+FFFD. An unknown Reading, an
// empty optional and a number that is not finite become null.
//
//   JsonWriter json;
//   json.begin_document().field("name", name).begin_array("ports");
//   for (...) json.begin_object().field("port", 1).end();
//   std::string text = json.finish();
class JsonWriter {
 public:
  enum class Layout : std::uint8_t { indented, one_line };
  explicit JsonWriter(Layout layout = Layout::indented) : layout_(layout) {}

  // Opens an object that starts with "format": 1, as every document of the interface does.
  JsonWriter& begin_document() { return begin_object().field("format", 1); }
  JsonWriter& begin_object() { return open('{', '}'); }
  JsonWriter& begin_array() { return open('[', ']'); }
  JsonWriter& begin_object(std::string_view name) { return key(name).begin_object(); }
  JsonWriter& begin_array(std::string_view name) { return key(name).begin_array(); }
  // Closes the innermost object or array.
  JsonWriter& end();

  JsonWriter& key(std::string_view name);
  template <class T>
  JsonWriter& field(std::string_view name, const T& content) {
    return key(name).value(content);
  }

  JsonWriter& null() { return raw("null"); }
  JsonWriter& value(std::nullptr_t) { return null(); }
  JsonWriter& value(std::string_view text);
  JsonWriter& value(const std::string& text) { return value(std::string_view(text)); }
  JsonWriter& value(const char* text) { return value(std::string_view(text)); }
  JsonWriter& value(bool flag) { return raw(flag ? "true" : "false"); }
  JsonWriter& value(double number);
  template <std::integral T>
  JsonWriter& value(T number) {
    return raw(std::to_string(number));
  }
  // An enum is written by the to_string beside it.
  template <class T>
    requires std::is_enum_v<T>
  JsonWriter& value(T choice) {
    return value(to_string(choice));
  }
  template <class T>
  JsonWriter& value(const std::optional<T>& content) {
    return content ? value(*content) : null();
  }
  template <class T>
  JsonWriter& value(const Reading<T>& reading) {
    return value(reading.optional());
  }
  template <class T>
  JsonWriter& value(const std::vector<T>& items) {
    begin_array();
    for (const T& item : items) value(item);
    return end();
  }
  // A value that is JSON already.
  JsonWriter& raw(std::string_view json);

  // Closes whatever is open, and gives the text with a final newline.
  std::string finish();

 private:
  JsonWriter& open(char opening, char closing);
  void separate();
  void break_line();

  Layout layout_;
  std::string text_;
  std::string closers_;
  bool first_ = true;
  bool after_key_ = false;
};

}  // namespace verbena
