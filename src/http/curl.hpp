#pragma once

#include <curl/curl.h>

#include "base/error.hpp"

namespace verbena {

// The functions of libcurl that the client calls. A distribution's libcurl brings some thirty libraries with
// it, so where it is a shared library it is loaded only by a process that sends a request.
#define VERBENA_CURL_FUNCTIONS(F) \
  F(global_init)                  \
  F(easy_init)                    \
  F(easy_cleanup)                 \
  F(easy_reset)                   \
  F(easy_setopt)                  \
  F(easy_perform)                 \
  F(easy_getinfo)                 \
  F(easy_strerror)                \
  F(slist_append)                 \
  F(slist_free_all)

struct Curl {
// NOLINTNEXTLINE(bugprone-macro-parentheses)
#define VERBENA_CURL_MEMBER(name) decltype(&curl_##name) name = nullptr;
  VERBENA_CURL_FUNCTIONS(VERBENA_CURL_MEMBER)
#undef VERBENA_CURL_MEMBER
};

// Loads and starts the library once. After a failure, the next call tries again.
Result<const Curl*> load_curl();

}  // namespace verbena
