#include "collect/source.hpp"

namespace verbena {

std::unique_ptr<Source> make_host_source(const CollectOptions& /*options*/) { return nullptr; }

}  // namespace verbena
