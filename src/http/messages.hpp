#pragma once

#include <functional>
#include <map>
#include <string>
#include <string_view>

namespace verbena {

struct HttpRequest {
  std::string path;
  std::map<std::string, std::string, std::less<>> query;  // decoded
};

struct HttpReply {
  unsigned status = 200;
  std::string content_type = "application/json";
  std::string body;
};

// For a value in a query.
std::string url_encoded(std::string_view text);
// Takes a path with its query, as a request line has them.
HttpRequest parse_target(std::string_view target);

// {"format": 1, "error": MESSAGE}
HttpReply error_reply(unsigned status, std::string_view message);

}  // namespace verbena
