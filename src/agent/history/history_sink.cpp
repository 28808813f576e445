#include "agent/sink.hpp"

namespace verbena {

Result<std::unique_ptr<Sink>> make_history_sink(const SinkContext& /*context*/) { return nullptr; }

}  // namespace verbena
