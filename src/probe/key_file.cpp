#include "probe/key_file.hpp"

#include <algorithm>
#include <cctype>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/secret_file.hpp"

namespace verbena::probe {
namespace {

constexpr std::size_t kLeastKeyBytes = 16;

bool is_passphrase(std::string_view text) {
  return is_utf8(text) &&
         std::ranges::none_of(text, [](unsigned char c) { return c < ' ' && std::isspace(c) == 0; });
}

// A paste from a web page brings no-break spaces.
std::string_view without_blanks_around(std::string_view text) {
  constexpr std::string_view kNoBreakSpace = "\xC2\xA0";
  for (std::size_t before = 0; before != text.size();) {
    before = text.size();
    text = trim(text);
    if (text.starts_with(kNoBreakSpace)) text.remove_prefix(kNoBreakSpace.size());
    if (text.ends_with(kNoBreakSpace)) text.remove_suffix(kNoBreakSpace.size());
  }
  return text;
}

}  // namespace

Result<std::string> read_key_file(const std::string& path) {
  VERBENA_ASSIGN(std::string key, read_secret_file(path, kMiB));
  if (const auto text = decode_text_file(key); text && is_passphrase(*text)) {
    key = without_blanks_around(*text);
  } else {
    while (key.size() > kLeastKeyBytes && (key.back() == '\n' || key.back() == '\r')) key.pop_back();
  }
  if (key.size() < kLeastKeyBytes) {
    return invalid(path +
                   ": a key needs 16 bytes or more, apart from white space around it; make one with "
                   "`(umask 077; head -c 32 /dev/urandom > key)`");
  }
  return key;
}

}  // namespace verbena::probe
