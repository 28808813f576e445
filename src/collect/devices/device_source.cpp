#include "collect/source.hpp"

namespace verbena {

std::unique_ptr<Source> make_device_source(const CollectOptions& /*options*/) { return nullptr; }

}  // namespace verbena
