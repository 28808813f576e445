// The part of text.hpp that knows about encodings.
#include <fmt/core.h>
#include <utf8proc.h>

#include <algorithm>
#include <array>

#include "base/text.hpp"

namespace verbena {
namespace {

unsigned byte_at(std::string_view text, std::size_t index) { return static_cast<unsigned char>(text[index]); }

using CodePoint = utf8proc_int32_t;

// The length of the character at the start of `text`, or 0 if there is none.
std::size_t decode_utf8(std::string_view text, CodePoint& code) {
  const auto length =
      utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(text.data()), std::ssize(text), &code);
  return length < 0 ? 0 : static_cast<std::size_t>(length);
}

void append_utf8(std::string& text, CodePoint code) {
  std::array<utf8proc_uint8_t, 4> bytes{};
  text.append(bytes.begin(), bytes.begin() + utf8proc_encode_char(code, bytes.data()));
}

// Controls, the separators of lines and paragraphs, and what embeds, overrides or isolates a direction.
bool steers_terminal(CodePoint code) {
  constexpr std::array kCategories{UTF8PROC_CATEGORY_CC, UTF8PROC_CATEGORY_ZL, UTF8PROC_CATEGORY_ZP};
  constexpr std::array kDirections{UTF8PROC_BIDI_CLASS_LRE, UTF8PROC_BIDI_CLASS_RLE, UTF8PROC_BIDI_CLASS_LRO,
                                   UTF8PROC_BIDI_CLASS_RLO, UTF8PROC_BIDI_CLASS_PDF, UTF8PROC_BIDI_CLASS_LRI,
                                   UTF8PROC_BIDI_CLASS_RLI, UTF8PROC_BIDI_CLASS_FSI, UTF8PROC_BIDI_CLASS_PDI};
  const utf8proc_property_t* property = utf8proc_get_property(code);
  return std::ranges::count(kCategories, property->category) > 0 ||
         std::ranges::count(kDirections, property->bidi_class) > 0;
}

bool is_printable_ascii(std::string_view text) {
  return std::ranges::all_of(text, [](char c) { return c >= ' ' && c <= '~'; });
}

// Calls visit(bytes, code) for each character, and with no code for each byte that is part of none.
template <class Visit>
void each_character(std::string_view text, const Visit& visit) {
  while (!text.empty()) {
    CodePoint code = 0;
    const std::size_t length = decode_utf8(text, code);
    const std::string_view bytes = text.substr(0, std::max<std::size_t>(length, 1));
    visit(bytes, length > 0 ? std::optional(code) : std::nullopt);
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
    append_utf8(text, static_cast<CodePoint>(code));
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
  CodePoint code = 0;
  return decode_utf8(text, code);
}

bool is_utf8(std::string_view text) {
  if (is_printable_ascii(text)) return true;
  bool all_valid = true;
  each_character(text,
                 [&](std::string_view, std::optional<CodePoint> code) { all_valid = all_valid && code; });
  return all_valid;
}

std::string valid_utf8(std::string_view text) {
  if (is_printable_ascii(text)) return std::string(text);
  std::string result;
  each_character(text, [&](std::string_view bytes, std::optional<CodePoint> code) {
    result += code ? bytes : "\xEF\xBF\xBD";
  });
  return result;
}

std::string printable(std::string_view text) {
  if (is_printable_ascii(text)) return std::string(text);
  std::string result;
  each_character(text, [&](std::string_view bytes, std::optional<CodePoint> code) {
    if (code && !steers_terminal(*code)) {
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
  if (is_printable_ascii(text)) return text.size();
  std::size_t width = 0;
  each_character(text, [&](std::string_view, std::optional<CodePoint> code) {
    width += code ? static_cast<std::size_t>(utf8proc_charwidth(*code)) : 1;
  });
  return width;
}

bool is_plain_text(std::string_view bytes) {
  return (bytes.empty() || byte_at(bytes, 0) < 0xEF) && bytes.find('\r') == std::string_view::npos;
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
