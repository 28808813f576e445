#include "http/client.hpp"

#include <curl/curl.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/units.hpp"
#include "base/version.hpp"
#include "http/addresses.hpp"
#include "http/token.hpp"

namespace verbena {
namespace {

using PostHeaders = std::unique_ptr<curl_slist, decltype(&curl_slist_free_all)>;

std::size_t keep_reply(char* bytes, std::size_t size, std::size_t count, void* into) {
  constexpr std::size_t kMostBytes = 4 * kMiB;
  std::string& body = *static_cast<std::string*>(into);
  body.append(bytes, std::min(size * count, kMostBytes - body.size()));
  return size * count;
}

Result<PostHeaders> make_post_headers(const PostTarget& target, const std::string& content_type) {
  PostHeaders headers(curl_slist_append(nullptr, ("Content-Type: " + content_type).c_str()),
                      curl_slist_free_all);
  if (!headers) return fail(Cause::failed, "out of memory");
  curl_slist_append(headers.get(), "Expect:");
  if (!target.token_file.empty()) {
    VERBENA_ASSIGN(const std::string token, read_token_file(target.token_file));
    curl_slist_append(headers.get(), ("Authorization: Bearer " + token).c_str());
  }
  return headers;
}

// A proxy that the environment names could not reach this host's loopback.
bool is_loopback_url(const std::string& url) {
  const std::string origin = url_origin(url);
  const std::string host = origin.substr(origin.find("://") + 3);
  auto address = parse_listen_address(host);
  if (!address) address = parse_listen_address(host + ":80");
  return address && address->is_loopback();
}

}  // namespace

Result<HttpAnswer> send_json(const PostTarget& target, const char* method, const char* content_type,
                             const std::string& body) {
  static const CURLcode initialised = curl_global_init(CURL_GLOBAL_DEFAULT);
  const std::unique_ptr<CURL, decltype(&curl_easy_cleanup)> handle(curl_easy_init(), curl_easy_cleanup);
  if (initialised != CURLE_OK || !handle) return fail(Cause::failed, "libcurl could not start");
  VERBENA_ASSIGN(const PostHeaders headers, make_post_headers(target, content_type));
  const std::string agent = "verbena/" + std::string(program_version());
  std::array<char, CURL_ERROR_SIZE> reason{};
  const auto set = [&](CURLoption option, auto value) { curl_easy_setopt(handle.get(), option, value); };
  set(CURLOPT_URL, target.url.c_str());
  set(CURLOPT_PROTOCOLS_STR, "http,https");
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_USERAGENT, agent.c_str());
  set(CURLOPT_CUSTOMREQUEST, method);
  if (!body.empty()) {
    set(CURLOPT_POSTFIELDS, body.c_str());
    set(CURLOPT_POSTFIELDSIZE, static_cast<long>(body.size()));
  }
  HttpAnswer answer;
  set(CURLOPT_WRITEFUNCTION, keep_reply);
  set(CURLOPT_WRITEDATA, &answer.body);
  set(CURLOPT_ERRORBUFFER, reason.data());
  set(CURLOPT_NOSIGNAL, 1L);
  set(CURLOPT_TIMEOUT_MS, std::max(static_cast<long>(to_seconds(target.timeout) * 1000), 1L));
  if (!target.ca_file.empty()) {
    set(CURLOPT_CAINFO, target.ca_file.c_str());
    set(CURLOPT_CAPATH, static_cast<const char*>(nullptr));
  }
  if (!target.use_proxy || is_loopback_url(target.url)) set(CURLOPT_PROXY, "");
  if (const CURLcode code = curl_easy_perform(handle.get()); code != CURLE_OK) {
    return fail(Cause::failed, reason.front() != '\0' ? reason.data() : curl_easy_strerror(code));
  }
  curl_easy_getinfo(handle.get(), CURLINFO_RESPONSE_CODE, &answer.status);
  return answer;
}

Result<long> post_json(const PostTarget& target, const std::string& body) {
  VERBENA_ASSIGN(const HttpAnswer answer, send_json(target, "POST", "application/json", body));
  return answer.status;
}

}  // namespace verbena
