#include "http/messages.hpp"

#include "base/json_writer.hpp"

namespace verbena {

HttpReply error_reply(unsigned status, std::string_view message) {
  return {.status = status, .body = JsonWriter().begin_document().field("error", message).finish()};
}

}  // namespace verbena
