// The part of text.hpp that knows about encodings.
#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"

namespace verbena {
namespace {

unsigned byte_at(std::string_view text, std::size_t index) { return static_cast<unsigned char>(text[index]); }

char32_t code_point(std::string_view character) {
  if (character.size() == 1) return byte_at(character, 0);
  char32_t code = byte_at(character, 0) & (0x7FU >> character.size());
  for (std::size_t i = 1; i < character.size(); ++i) code = code << 6U | (byte_at(character, i) & 0x3FU);
  return code;
}

void append_utf8(std::string& text, char32_t code) {
  const unsigned tail = code < 0x80 ? 0 : code < 0x800 ? 1 : code < 0x10000 ? 2 : 3;
  text += static_cast<char>((tail == 0 ? 0 : 0xFF80U >> tail) | code >> (6 * tail));
  for (unsigned i = tail; i-- > 0;) text += static_cast<char>(0x80U | (code >> (6 * i) & 0x3FU));
}

bool steers_terminal(char32_t code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069);
}

// wcwidth would need a UTF-8 locale, which a library may not set.
std::size_t columns_of(char32_t code) {
  if ((code >= 0x300 && code <= 0x36F) || (code >= 0x200B && code <= 0x200F)) return 0;
  const bool wide = (code >= 0x1100 && code <= 0x115F) || (code >= 0x2E80 && code <= 0xA4CF) ||
                    (code >= 0xAC00 && code <= 0xD7A3) || (code >= 0xF900 && code <= 0xFAFF) ||
                    (code >= 0xFF00 && code <= 0xFF60) || (code >= 0x1F300 && code <= 0x1FAFF) ||
                    (code >= 0x20000 && code <= 0x3FFFD);
  return wide ? 2 : 1;
}

// Calls visit(bytes, valid) for each character, and for each byte that is part of none.
template <class Visit>
void each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    const std::size_t length = utf8_length(text);
    const std::string_view bytes = text.substr(0, std::max<std::size_t>(length, 1));
    visit(bytes, length > 0);
    text.remove_prefix(bytes.size());
  }
}

Result<std::string> from_utf16(std::string_view bytes, bool little_endian) {
  if (bytes.size() % 2 != 0) return invalid("the UTF-16 text is cut short");
  const auto unit_at = [&](std::size_t i) -> char32_t {
    return byte_at(bytes, i + (little_endian ? 1 : 0)) << 8U | byte_at(bytes, i + (little_endian ? 0 : 1));
  };
  std::string text;
  for (std::size_t i = 0; i < bytes.size(); i += 2) {
    char32_t code = unit_at(i);
    if (code >= 0xD800 && code < 0xDC00 && i + 2 < bytes.size()) {
      i += 2;
      code = 0x10000 + ((code & 0x3FFU) << 10U | (unit_at(i) & 0x3FFU));
    }
    append_utf8(text, code);
  }
  return text;
}

std::string with_unix_newlines(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size());
  for (auto cr = bytes.find('\r'); cr != std::string_view::npos; cr = bytes.find('\r')) {
    text.append(bytes.substr(0, cr));
    bytes.remove_prefix(cr + 1);
    if (!bytes.starts_with('\n')) text += '\n';
  }
  return text.append(bytes);
}

}  // namespace

std::size_t utf8_length(std::string_view text) {
  if (text.empty()) return 0;
  const unsigned lead = byte_at(text, 0);
  if (lead < 0x80) return 1;
  const std::size_t length = lead < 0xC2 ? 0 : lead < 0xE0 ? 2 : lead < 0xF0 ? 3 : lead < 0xF5 ? 4 : 0;
  if (length == 0 || text.size() < length) return 0;
  for (std::size_t i = 1; i < length; ++i) {
    if ((byte_at(text, i) & 0xC0U) != 0x80) return 0;
  }
  const char32_t code = code_point(text.substr(0, length));
  const bool overlong = (length == 3 && code < 0x800) || (length == 4 && code < 0x10000);
  return overlong || (code >= 0xD800 && code <= 0xDFFF) || code > 0x10FFFF ? 0 : length;
}

bool is_utf8(std::string_view text) {
  bool all_valid = true;
  each_character(text, [&](std::string_view, bool valid) { all_valid = all_valid && valid; });
  return all_valid;
}

std::string valid_utf8(std::string_view text) {
  std::string result;
  each_character(text, [&](std::string_view bytes, bool valid) { result += valid ? bytes : "\xEF\xBF\xBD"; });
  return result;
}

std::string printable(std::string_view text) {
  std::string result;
  each_character(text, [&](std::string_view bytes, bool valid) {
    if (valid && !steers_terminal(code_point(bytes))) {
      result += bytes;
    } else {
      for (const char c : bytes) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(c));
    }
  });
  return result;
}

std::string quoted_text(std::string_view text) {
  constexpr std::size_t kLongest = 60;
  return fmt::format("'{}{}'", printable(text.substr(0, kLongest)), text.size() > kLongest ? "..." : "");
}

std::size_t display_width(std::string_view text) {
  std::size_t width = 0;
  each_character(
      text, [&](std::string_view bytes, bool valid) { width += valid ? columns_of(code_point(bytes)) : 1; });
  return width;
}

Result<std::string> decode_text_file(std::string_view bytes) {
  const bool little_endian = bytes.starts_with("\xFF\xFE");
  if (little_endian || bytes.starts_with("\xFE\xFF")) {
    return from_utf16(bytes.substr(2), little_endian).map(with_unix_newlines);
  }
  if (bytes.starts_with("\xEF\xBB\xBF")) bytes.remove_prefix(3);
  return with_unix_newlines(bytes);
}

}  // namespace verbena
