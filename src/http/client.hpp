#pragma once

#include <string>

#include "base/error.hpp"
#include "base/time.hpp"

namespace verbena {

struct PostTarget {
  std::string url;
  std::string token_file;  // read for each request, so that it can be rotated
  std::string ca_file;
  Duration timeout{};
  bool use_proxy = true;  // the one that the environment names; never for loopback
  bool operator==(const PostTarget&) const = default;
};

struct HttpAnswer {
  long status = 0;
  std::string body;  // its first 4 MiB
};

// It verifies TLS, against `ca_file` alone if that is set, and follows no redirect.
Result<HttpAnswer> send_json(const PostTarget& target, const char* method, const char* content_type,
                             const std::string& body);
// Gives the HTTP status.
Result<long> post_json(const PostTarget& target, const std::string& body);

}  // namespace verbena
