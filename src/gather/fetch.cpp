#include "gather/fetch.hpp"

#include <curl/curl.h>
#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <memory>
#include <system_error>

#include "base/document.hpp"
#include "base/units.hpp"
#include "base/version.hpp"

namespace verbena::fleet {
namespace {

constexpr std::uint64_t kMaxAnswerBytes = 64 * kMiB;

std::size_t append_to_body(char* bytes, std::size_t /*one*/, std::size_t count, void* destination) {
  auto& body = *static_cast<std::string*>(destination);
  if (body.size() + count > kMaxAnswerBytes) return 0;
  body.append(bytes, count);
  return count;
}

Failure transport_failure(CURL* handle, CURLcode code, const FetchOptions& options) {
  long os_error = 0;
  curl_easy_getinfo(handle, CURLINFO_OS_ERRNO, &os_error);
  switch (code) {
    case CURLE_OPERATION_TIMEDOUT:
      return fail(Cause::timed_out, "no answer within " + format_duration(options.timeout));
    case CURLE_WRITE_ERROR:
      return fail(Cause::failed, "the answer is larger than " + format_bytes(kMaxAnswerBytes));
    case CURLE_COULDNT_RESOLVE_HOST: return fail(Cause::gone, "no file or host has this name");
    case CURLE_PEER_FAILED_VERIFICATION:
      return fail(Cause::denied, "its certificate is not trusted, or is for another name; see --ca-file");
    case CURLE_GOT_NOTHING:
      return fail(Cause::failed, "it closed the connection; if it uses TLS, give --tls");
    case CURLE_COULDNT_CONNECT:
      if (os_error != 0)
        return fail(Cause::failed, std::generic_category().message(static_cast<int>(os_error)));
      [[fallthrough]];
    default: return fail(Cause::failed, curl_easy_strerror(code));
  }
}

Failure status_failure(long status, const std::string& body, const FetchOptions& options) {
  if (status == 401)
    return fail(Cause::denied,
                options.token.empty() ? "it needs a token; give --token-file" : "it refused the token");
  const auto document = parse_json(body, {.bytes = 4 * kKiB});
  const Node* reason = document ? document->find("error") : nullptr;
  return fail(Cause::failed, fmt::format("HTTP {}{}", status, reason != nullptr ? ": " + reason->text : ""));
}

}  // namespace

Result<std::string> fetch(const std::string& url, const FetchOptions& options) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  if (initialised != CURLE_OK || !handle) return fail(Cause::failed, "libcurl could not start");
  std::string body;
  const auto set = [&handle](CURLoption option, auto value) {
    curl_easy_setopt(handle.get(), option, value);
  };
  set(CURLOPT_URL, url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_PROXY, "");
  set(CURLOPT_USERAGENT, ("verbena/" + std::string(program_version())).c_str());
  set(CURLOPT_WRITEFUNCTION, append_to_body);
  set(CURLOPT_WRITEDATA, &body);
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, std::max(static_cast<long>(to_seconds(options.timeout) * 1000), 1L));
  if (!options.ca_file.empty()) {
    set(CURLOPT_CAINFO, options.ca_file.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (!options.token.empty()) {
    set(CURLOPT_HTTPAUTH, CURLAUTH_BEARER);
    set(CURLOPT_XOAUTH2_BEARER, options.token.c_str());
  }
  if (const CURLcode code = curl_easy_perform(handle.get()); code != CURLE_OK)
    return transport_failure(handle.get(), code, options);
  long status = 0;
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &status);
  if (status != 200) return status_failure(status, body, options);
  return body;
}

std::string url_encoded(std::string_view text) {
  std::string encoded;
  for (const unsigned char letter : text) {
    encoded += std::isalnum(letter) != 0 ? std::string(1, static_cast<char>(letter))
                                         : fmt::format("%{:02X}", letter);
  }
  return encoded;
}

}  // namespace verbena::fleet
