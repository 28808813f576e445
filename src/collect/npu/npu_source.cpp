#include "collect/source.hpp"

namespace verbena {

std::unique_ptr<Source> make_npu_source(const CollectOptions& /*options*/) { return nullptr; }

}  // namespace verbena
