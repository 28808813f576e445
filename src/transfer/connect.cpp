#include <algorithm>

#include "transfer/negotiation.hpp"
#include "transfer/tcp/stream.hpp"

namespace verbena::transfer {
namespace {

// The client proves first, so that a stranger gets nothing from a server to guess its key by.
Result<Challenge> prove_key_to_server(SetupStream& stream, const std::string& key, const Waiter& waiter) {
  Challenge challenge{.client = {!key.empty(), fresh_nonce()}};
  stream.write(FrameType::hello, encode(challenge.client));
  const Result<Hello> hello = stream.read<Hello>(FrameType::hello, waiter);
  VERBENA_PASS(hello);
  challenge.server = *hello;
  stream.write(FrameType::proof, encode(challenge.digest(key, Purpose::client_proof)));
  const Result<Digest> proof = stream.read<Digest>(FrameType::proof, waiter);
  VERBENA_PASS(proof);
  if (!presents(*proof, challenge.digest(key, Purpose::server_proof))) {
    return stream.refuse({Code::denied, "the server did not prove that it has the key"});
  }
  return challenge;
}

}  // namespace

Result<Connection> connect(std::string_view address, const Options& options, Deadline deadline) {
  VERBENA_PASS(check_options(options));
  const Waiter waiter{std::min(deadline, after(options.setup_timeout)), options.canceller};
  Result<Fd> socket = connect_stream(address, waiter);
  VERBENA_PASS(socket);
  SetupStream stream(std::move(*socket));
  const Result<Challenge> challenge = prove_key_to_server(stream, options.key, waiter);
  VERBENA_PASS(challenge);
  return negotiate_as_client(std::move(stream), *challenge, options, deadline);
}

}  // namespace verbena::transfer
