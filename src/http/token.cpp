#include "http/token.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "base/units.hpp"
#include "os/files.hpp"
#include "os/secret_file.hpp"

namespace verbena {
namespace {

constexpr std::uint64_t kMostTokenBytes = 8 * kKiB;

Result<std::string> parse_token(std::string_view bytes, const std::string& path) {
  const auto text = decode_text_file(bytes);
  const std::string_view token = text ? trim(*text) : std::string_view();
  if (token.empty() || std::ranges::any_of(token, [](unsigned char c) { return c <= ' ' || c > '~'; })) {
    return invalid(path + ": a token file must hold one word of printable ASCII");
  }
  return std::string(token);
}

}  // namespace

Result<std::string> read_token_file(const std::string& path) {
  VERBENA_ASSIGN(const std::string bytes, read_secret_file(path, kMostTokenBytes));
  return parse_token(bytes, path);
}

Result<std::string> read_service_account_token(const std::string& path) {
  VERBENA_ASSIGN(const std::string bytes, read_input_file(path, kMostTokenBytes));
  return parse_token(bytes, path);
}

bool carries_bearer_token(std::string_view header, std::string_view token) {
  constexpr std::string_view kScheme = "bearer ";
  if (token.empty() || to_lower(header.substr(0, kScheme.size())) != kScheme) return false;
  const std::string_view given = trim(header.substr(kScheme.size()));
  volatile std::size_t difference = given.size() ^ token.size();
  for (std::size_t i = 0; i < given.size(); ++i) {
    difference = difference | static_cast<unsigned char>(given[i] ^ token[i % token.size()]);
  }
  return difference == 0;
}

}  // namespace verbena
