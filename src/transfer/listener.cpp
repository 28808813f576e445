#include <algorithm>
#include <cerrno>
#include <list>

#include "base/time.hpp"
#include "transfer/negotiation.hpp"
#include "transfer/tcp/stream.hpp"

namespace verbena::transfer {

struct Applicant::State {
  SetupStream stream;
  std::string peer;
  Options options;
  Deadline deadline;  // for proving the key
  Challenge challenge{};
  bool greeted = false;

  // Takes what the client has sent. True once it has proved the key.
  Result<bool> advance() {
    if (!greeted) VERBENA_PASS(greet());
    if (!greeted) return false;
    const auto proof = stream.try_read<Digest>(FrameType::proof);
    VERBENA_PASS(proof);
    if (!*proof) return false;
    if (!presents(**proof, challenge.digest(options.key, Purpose::client_proof))) {
      return stream.refuse({Code::denied, "the keys differ"});
    }
    stream.write(FrameType::proof, encode(challenge.digest(options.key, Purpose::server_proof)));
    return true;
  }

  Result<> greet() {
    const auto hello = stream.try_read<Hello>(FrameType::hello);
    VERBENA_PASS(hello);
    if (!*hello) return {};
    if ((*hello)->has_key == options.key.empty()) {
      return stream.refuse({Code::denied, options.key.empty()
                                              ? "the client has a key, and the server none"
                                              : "the server needs a key, and the client has none"});
    }
    challenge = {**hello, {!options.key.empty(), fresh_nonce()}};
    stream.write(FrameType::hello, encode(challenge.server));
    greeted = true;
    return {};
  }
};

Applicant::Applicant(std::unique_ptr<State> state) : state_(std::move(state)) {}
Applicant::Applicant(Applicant&& other) noexcept = default;
Applicant& Applicant::operator=(Applicant&& other) noexcept = default;
Applicant::~Applicant() = default;

const std::string& Applicant::peer() const { return state_->peer; }

Result<Connection> Applicant::accept(Deadline deadline) {
  if (state_->stream.descriptor() < 0)
    return Error{Code::invalid_argument, "this client was answered already"};
  return negotiate_as_server(std::move(state_->stream), state_->challenge, state_->options, deadline);
}

void Applicant::refuse(std::string_view reason) {
  state_->stream.refuse({Code::aborted, std::string(reason)});
  state_->stream.release();
}

struct Listener::State {
  using Strangers = std::list<std::unique_ptr<Applicant::State>>;

  Fd socket;
  SocketAddress bound;
  std::string address;
  Options options;
  std::function<void(const std::string&, const Error&)> on_refusal;
  Strangers strangers;  // oldest first
  Deadline accept_after;

  Strangers::iterator drop(Strangers::iterator stranger, const Error& why) {
    if (on_refusal) on_refusal((*stranger)->peer, why);
    return strangers.erase(stranger);
  }

  void drop_oldest(Error why) { drop(strangers.begin(), strangers.front()->stream.refuse(std::move(why))); }

  void admit() {
    Fd client(accept4(socket.get(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
    if (!client) {
      // With no descriptor to spare the socket stays readable, and polling it would spin.
      if (errno != EAGAIN && errno != ECONNABORTED) accept_after = after(std::chrono::milliseconds(100));
      return;
    }
    if (strangers.size() >= options.max_unauthenticated) {
      drop_oldest({Code::aborted, "too many connections have not proved the key"});
    }
    tune_stream(client.get());
    const std::string peer = peer_address(client.get()).value_or(SocketAddress()).text();
    strangers.push_back(std::make_unique<Applicant::State>(
        Applicant::State{SetupStream(std::move(client)), peer, options, after(options.setup_timeout)}));
  }

  std::unique_ptr<Applicant::State> take_proven() {
    for (auto stranger = strangers.begin(); stranger != strangers.end();) {
      const Result<bool> proven = (*stranger)->advance();
      if (proven && *proven) {
        auto taken = std::move(*stranger);
        strangers.erase(stranger);
        return taken;
      }
      stranger = proven ? std::next(stranger) : drop(stranger, proven.error());
    }
    while (!strangers.empty() && strangers.front()->deadline <= mono_now()) {
      drop_oldest({Code::timed_out, "the key was not proved in time"});
    }
    return nullptr;
  }

  Result<> sleep(Deadline deadline) {
    const bool resting = mono_now() < accept_after;
    std::vector<pollfd> watched{{resting ? -1 : socket.get(), POLLIN, 0}};
    for (const auto& stranger : strangers) watched.push_back({stranger->stream.descriptor(), POLLIN, 0});
    const Deadline until = std::min({deadline, resting ? accept_after : kNever,
                                     strangers.empty() ? kNever : strangers.front()->deadline});
    Result<> woken = Waiter{until, options.canceller}.wait(watched);
    if (!woken && woken.error().code == Code::cancelled) return woken;
    if (watched[0].revents != 0) admit();
    return {};
  }
};

Listener::Listener(std::unique_ptr<State> state) : state_(std::move(state)) {}
Listener::Listener(Listener&& other) noexcept = default;
Listener& Listener::operator=(Listener&& other) noexcept = default;
Listener::~Listener() = default;

Result<Applicant> Listener::next_applicant(Deadline deadline) {
  for (bool late = false;; late = mono_now() >= deadline) {
    if (auto proven = state_->take_proven()) return Applicant(std::move(proven));
    if (late) return Error{Code::timed_out, "no client came in time"};
    VERBENA_PASS(state_->sleep(deadline));
  }
}

Result<Connection> Listener::accept(Deadline deadline) {
  Result<Applicant> applicant = next_applicant(deadline);
  VERBENA_PASS(applicant);
  return applicant->accept(deadline);
}

void Listener::on_refusal(std::function<void(const std::string&, const Error&)> handler) {
  state_->on_refusal = std::move(handler);
}

const std::string& Listener::address() const { return state_->address; }
std::uint16_t Listener::port() const { return state_->bound.port(); }

Result<Listener> listen(std::string_view address, const Options& options) {
  VERBENA_PASS(check_options(options));
  const auto candidates = parse_host_port(address).and_then(resolve);
  if (!candidates) return Error{Code::invalid_argument, candidates.error().message};
  const SocketAddress& wanted = candidates->front();
  if (options.key.empty() && !wanted.is_loopback()) {
    return Error{Code::invalid_argument, "listening on " + wanted.text() + ", beyond loopback, needs a key"};
  }
  auto socket = listen_tcp(wanted);
  if (!socket) return Error{Code::unreachable, socket.error().message};
  const SocketAddress bound = local_address(socket->get()).value_or(wanted);
  return Listener(
      std::make_unique<Listener::State>(Listener::State{std::move(*socket), bound, bound.text(), options}));
}

}  // namespace verbena::transfer
