#include "http/curl.hpp"

#include <dlfcn.h>

#include <mutex>
#include <optional>

namespace verbena {
namespace {

Result<Curl> find_curl_functions() {
  Curl curl;
#ifdef VERBENA_CURL_SONAME
  const auto why_not = [] { return fail(Cause::failed, std::string("libcurl is needed: ") + dlerror()); };
  void* const library = dlopen(VERBENA_CURL_SONAME, RTLD_NOW);
  if (library == nullptr) return why_not();
#define VERBENA_CURL_FIND(name)                                                     \
  curl.name = reinterpret_cast<decltype(curl.name)>(dlsym(library, "curl_" #name)); \
  if (curl.name == nullptr) return why_not();
#else
#define VERBENA_CURL_FIND(name) curl.name = curl_##name;
#endif
  VERBENA_CURL_FUNCTIONS(VERBENA_CURL_FIND)
#undef VERBENA_CURL_FIND
  return curl;
}

}  // namespace

Result<const Curl*> load_curl() {
  static std::mutex mutex;
  static std::optional<Curl> started;
  const std::scoped_lock lock(mutex);
  if (!started) {
    VERBENA_ASSIGN(const Curl curl, find_curl_functions());
    if (curl.global_init(CURL_GLOBAL_DEFAULT) != CURLE_OK)
      return fail(Cause::failed, "libcurl could not start");
    started = curl;
  }
  return &*started;
}

}  // namespace verbena
