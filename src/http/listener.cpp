#include "http/listener.hpp"

#include <netdb.h>
#include <netinet/in.h>
#include <sys/socket.h>

#include <memory>

namespace verbena {

Result<HttpListener> open_http_listener(const ListenAddress& address) {
  const std::string subject = "cannot listen on " + address.text();
  const addrinfo hints{.ai_flags = AI_NUMERICHOST | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int code =
          getaddrinfo(address.host.c_str(), std::to_string(address.port).c_str(), &hints, &found)) {
    return invalid(subject + ": " + gai_strerror(code));
  }
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> place(found, freeaddrinfo);
  Fd fd(socket(place->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0));
  const int on = 1;
  if (!fd || setsockopt(fd.get(), SOL_SOCKET, SO_REUSEADDR, &on, sizeof on) != 0 ||
      bind(fd.get(), place->ai_addr, place->ai_addrlen) != 0 || listen(fd.get(), SOMAXCONN) != 0) {
    return fail_errno(subject);
  }
  // The port lies at the same offset in both families.
  sockaddr_in6 bound{};
  socklen_t length = sizeof bound;
  if (getsockname(fd.get(), reinterpret_cast<sockaddr*>(&bound), &length) != 0) return fail_errno(subject);
  return HttpListener{std::move(fd), {address.host, ntohs(bound.sin6_port)}};
}

}  // namespace verbena
