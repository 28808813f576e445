#pragma once

#include "os/fd.hpp"
#include "os/socket.hpp"
#include "transfer/protocol/engine.hpp"
#include "transfer/tcp/page_lender.hpp"
#include "transfer/tcp/waiter.hpp"

namespace verbena::transfer {

// Tries each address of the host in turn.
Result<Fd> connect_stream(std::string_view address, const Waiter& waiter);
void tune_stream(int socket);

struct StreamRead {
  bool moved = false;
  std::size_t missing_bytes = 0;  // of the body that was being read, when the socket ran dry
};

// Each moves what it can between the socket and the engine without blocking, and says whether anything
// happened. The end of the stream is reported to the engine.
StreamRead read_stream(int socket, Engine& engine);
bool write_stream(int socket, Engine& engine, PageLender& lender);

}  // namespace verbena::transfer
