#pragma once

#include "http/addresses.hpp"
#include "os/fd.hpp"

namespace verbena {

struct HttpListener {
  Fd socket;
  ListenAddress address;  // with the port that it was given
};

Result<HttpListener> open_http_listener(const ListenAddress& address);

}  // namespace verbena
