#include "collect/source.hpp"

namespace verbena {

std::unique_ptr<Source> make_placement_source(const CollectOptions& /*options*/) { return nullptr; }

}  // namespace verbena
