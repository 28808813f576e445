// The configuration file: any bytes give settings within their bounds, or an error that says why.
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "config/config.hpp"
#include "http/addresses.hpp"

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
  using namespace verbena;
  const auto config = parse_config({reinterpret_cast<const char*>(bytes), size}, "/etc/verbena");
  if (!config) {
    if (config.error().cause != Cause::invalid_input || config.error().message.empty()) std::abort();
    return 0;
  }
  const bool sound = parse_listen_address(config->agent.listen) &&
                     config->agent.interval.value_or(AgentConfig::kDefaultInterval) > Duration::zero() &&
                     config->alarms.boot_grace >= Duration::zero() && config->notify.max_queued > 0;
  if (!sound) std::abort();
  return 0;
}
