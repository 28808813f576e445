// Sends one large message from one thread to another: by RDMA where the host has it, else over TCP.
#include <cstdio>
#include <future>
#include <vector>
#include <verbena/transfer.hpp>

namespace transfer = verbena::transfer;
using namespace std::chrono_literals;

static int report(const transfer::Error& error) {
  std::fprintf(stderr, "%s\n", error.message.c_str());
  return 1;
}

static int receive_one(transfer::Listener& listener) {
  auto connection = listener.accept(transfer::after(60s));
  if (!connection) return report(connection.error());
  const auto size = connection->next_size(transfer::after(60s));
  if (!size) return report(size.error());
  std::vector<std::byte> buffer(*size);
  const auto received = connection->receive(buffer, transfer::after(60s));
  return received ? 0 : report(received.error());
}

int main() {
  // Between hosts, give both ends the same Options::key.
  auto listener = transfer::listen("127.0.0.1:0");
  if (!listener) return report(listener.error());
  auto receiver = std::async(std::launch::async, receive_one, std::ref(*listener));

  auto connection = transfer::connect(listener->address());
  if (!connection) return report(connection.error());
  const std::vector<std::byte> message(8 << 20, std::byte{42});
  if (const auto sent = connection->send(message, transfer::after(60s)); !sent) return report(sent.error());
  if (const auto closed = connection->close(transfer::after(60s)); !closed) return report(closed.error());

  const transfer::Statistics statistics = connection->statistics();
  std::printf("%s bytes by RDMA write, %s by copy, %s by TCP\n", std::to_string(statistics.sent.rdma).c_str(),
              std::to_string(statistics.sent.copied).c_str(), std::to_string(statistics.sent.tcp).c_str());
  for (const transfer::Downgrade& downgrade : statistics.downgrades) std::puts(downgrade.message.c_str());
  return receiver.get();
}
