#include "agent/sink.hpp"

namespace verbena {

Result<std::unique_ptr<Sink>> make_barad_sink(const SinkContext& /*context*/) { return nullptr; }

}  // namespace verbena
