#include "agent/sink.hpp"

namespace verbena {

Result<std::unique_ptr<Sink>> make_crash_aid_sink(const SinkContext& /*context*/) { return nullptr; }

}  // namespace verbena
