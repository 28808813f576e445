#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"
#include "base/time.hpp"

namespace verbena::fleet {

struct FetchOptions {
  std::string token;
  std::string ca_file;
  Duration timeout = std::chrono::seconds(10);
};

// The body of a 200 answer, up to 64 MiB. It verifies TLS, and neither follows a redirect nor uses a proxy,
// so the token goes only where it was told. Errors do not name the host, so that alike ones can share a line.
Result<std::string> fetch(const std::string& url, const FetchOptions& options);

// For a value in a query.
std::string url_encoded(std::string_view text);

}  // namespace verbena::fleet
