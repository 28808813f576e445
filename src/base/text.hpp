#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"

namespace verbena {

std::string_view trim(std::string_view text);
std::string to_lower(std::string_view text);
// The views point into `text`. split keeps empty fields; split_words splits at runs of white space;
// split_lines takes LF and CRLF.
std::vector<std::string_view> split(std::string_view text, char separator);
std::vector<std::string_view> split_words(std::string_view text);
std::vector<std::string_view> split_lines(std::string_view text);
// Takes from `text` what is before the next separator, and the separator. For text that may be large.
std::string_view take_until(std::string_view& text, char separator);
std::string join(const std::vector<std::string>& parts, std::string_view separator);

// The whole text, apart from white space around it, must be the number. Base 16 allows "0x".
std::optional<std::uint64_t> parse_uint(std::string_view text, int base = 10);
std::optional<std::int64_t> parse_int(std::string_view text);
std::optional<double> parse_double(std::string_view text);  // finite only

// A shell pattern (*, ?, [a-z]) against the whole of `text`.
bool glob_match(const std::string& pattern, const std::string& text);
// Orders runs of digits by value: mlx5_2 before mlx5_10.
bool natural_less(std::string_view a, std::string_view b);
// The choice that `word` is most likely a misspelling of.
std::optional<std::string> closest_word(std::string_view word, const std::vector<std::string>& choices);

// The length of the UTF-8 character at the start of `text`, or 0 if it is not valid UTF-8.
std::size_t utf8_length(std::string_view text);
bool is_utf8(std::string_view text);
// With U+FFFD for each byte that is not valid UTF-8: for JSON, labels and pages.
std::string valid_utf8(std::string_view text);
// Safe for a terminal: control characters, bidirectional overrides and invalid UTF-8 become \xNN.
std::string printable(std::string_view text);
// 'printable', cut to 60 bytes: for quoting input in a message.
std::string quoted_text(std::string_view text);
// Terminal columns that printable text takes.
std::size_t display_width(std::string_view text);

// A text file as an editor saved it, as UTF-8 with LF: takes a BOM, UTF-16, CRLF and CR.
Result<std::string> decode_text_file(std::string_view bytes);
// Whether decode_text_file would leave it as it is.
bool is_plain_text(std::string_view bytes);

}  // namespace verbena
