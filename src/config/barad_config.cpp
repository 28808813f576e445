#include "config/barad_config.hpp"

#include "config/bounded.hpp"
#include "config/paths.hpp"

namespace verbena {

Result<> read_barad_config(const Node& table, const std::string& folder, BaradConfig& config) {
  Fields fields(table);
  read_path(fields, "output", folder, config.output);
  fields.read("uuid", config.uuid);
  fields.read("vmip", config.vmip);
  read_bounded(fields, "traffic_class", config.traffic_class, 0, 255);
  fields.read_size("max_size", config.max_bytes);
  return fields.finish();
}

}  // namespace verbena
