#pragma once

#include <string>
#include <string_view>

#include "base/error.hpp"

namespace verbena {

// The one word in a private file, however an editor saved it. An error never quotes the content.
Result<std::string> read_token_file(const std::string& path);

// The same for a Kubernetes service account's token, which the cluster gives mode 644.
Result<std::string> read_service_account_token(const std::string& path);

// Whether an Authorization header carries `token`. The time taken tells nothing about the token.
bool carries_bearer_token(std::string_view header, std::string_view token);

}  // namespace verbena
