#include "transfer/negotiation.hpp"

#include <algorithm>
#include <cerrno>

#include "base/time.hpp"
#include "transfer/connection_state.hpp"
#include "transfer/rail_choice.hpp"
#include "transfer/verbs/rendezvous.hpp"

namespace verbena::transfer {
namespace {

class Negotiation {
 public:
  Negotiation(SetupStream stream, const Challenge& challenge, const Options& options, Deadline deadline)
      : stream_(std::move(stream)),
        challenge_(challenge),
        options_(options),
        waiter_{std::min(deadline, after(options.setup_timeout)), options.canceller},
        tcp_local_(local_address(stream_.descriptor()).value_or(SocketAddress())),
        tcp_peer_(peer_address(stream_.descriptor()).value_or(SocketAddress())) {}

  Result<Connection> as_client() {
    Proposal proposal;
    if (options_.transport != Transport::tcp) {
      if (const auto made = propose_rail(options_, tcp_local_, tcp_peer_); goes_on(made)) proposal = *made;
    }
    stream_.write(FrameType::propose, encode(proposal));
    // The server prepares meanwhile, so that a limit at each end is reported, not just the first.
    if (proposal.rail) goes_on(open(*proposal.rail));
    const Result<Offer> offer = stream_.read<Offer>(FrameType::offer, waiter_);
    VERBENA_PASS(offer);
    const auto server = SocketAddress::parse(offer->address, offer->port);
    if (pair_ && server) {
      const Rendezvous meeting =
          rendezvous(Purpose::client_token, Purpose::server_token, options_.traffic_class);
      if (goes_on(connect_queue_pair(*pair_, *server, meeting))) note_connected();
    }
    return conclude();
  }

  Result<Connection> as_server() {
    const Result<Proposal> proposal = stream_.read<Proposal>(FrameType::propose, waiter_);
    VERBENA_PASS(proposal);
    Offer offer;
    if (proposal->rail) {
      if (const auto made = make_offer(*proposal); goes_on(made)) offer = *made;
    }
    stream_.write(FrameType::offer, encode(offer));
    if (!offer.address.empty()) {
      const Rendezvous meeting = rendezvous(Purpose::server_token, Purpose::client_token, {});
      if (goes_on(accept_queue_pair(*pair_, meeting))) note_connected();
    }
    return conclude();
  }

 private:
  // Keeps the reason if the attempt failed, unless that was only because the peer gave up first.
  template <class T>
  bool goes_on(const Attempt<T>& attempt) {
    if (!attempt && attempt.error().errno_value != ECANCELED)
      own_.obstacle = explain_failure(attempt.error());
    return attempt.has_value();
  }

  Attempt<> open(const Rail& rail) {
    rail_ = rail;
    const std::string name = rail.device + " port " + std::to_string(rail.port);
    if (!rail.active) return fail(verbena::Error{Cause::failed, name + " is not active", ENETDOWN});
    auto opened =
        QueuePair::open(SocketAddress::parse(rail.address).value_or(SocketAddress()), options_.link_timeout);
    if (!opened) return fail(opened.error().within(name));
    pair_ = std::move(*opened);
    return {};
  }

  Attempt<Offer> make_offer(const Proposal& proposal) {
    if (options_.transport == Transport::tcp) {
      return fail(verbena::Error{Cause::unsupported, "the server was told to use TCP alone", ENODEV});
    }
    VERBENA_ASSIGN(const auto rails, find_rails(server_rail_filter(options_, proposal, tcp_local_)));
    VERBENA_TRY(open(best_server_rail(rails, *proposal.rail, tcp_local_)));
    const auto traffic_class = proposal.traffic_class ? proposal.traffic_class : options_.traffic_class;
    VERBENA_ASSIGN(const std::uint16_t port, listen_for_queue_pair(*pair_, traffic_class));
    return Offer{rail_.address, port};
  }

  Rendezvous rendezvous(Purpose own, Purpose peer, std::optional<std::uint8_t> traffic_class) {
    // A fabric that swallows packets must leave time to agree on TCP.
    const Waiter waiter{mono_now() + (waiter_.deadline - mono_now()) / 2, options_.canceller};
    return {challenge_.digest(options_.key, own), challenge_.digest(options_.key, peer), traffic_class,
            options_.link_timeout, [this, waiter](int descriptor) { return await(descriptor, waiter); }};
  }

  // Waits for rdma_cm, and stops when the peer says over TCP that it has given up.
  Attempt<> await(int descriptor, const Waiter& waiter) {
    const Failure called_off = fail(verbena::Error{Cause::gone, "called off", ECANCELED});
    if (!peer_ || (*peer_ && !(*peer_)->rail)) return called_off;
    std::array<pollfd, 2> watched{{{descriptor, POLLIN, 0}, {*peer_ ? -1 : stream_.descriptor(), POLLIN, 0}}};
    if (const Result<> woken = waiter.wait(watched); !woken) {
      if (woken.error().code == Code::cancelled) return called_off;
      return fail(verbena::Error{Cause::timed_out, "no answer in time", ETIMEDOUT});
    }
    if (watched[1].revents != 0) peer_ = stream_.try_read<Verdict>(FrameType::verdict);
    return {};
  }

  void note_connected() {
    mtu_bytes_ = describe_path(*pair_, rail_);
    own_.rail = rail_;
    own_.geometry = pair_->geometry();
  }

  // An end that meets a limit looks like a dead link to the other, which is then no news.
  std::vector<Downgrade> obstacles(const Verdict& peer) const {
    std::vector<Downgrade> found;
    if (own_.obstacle) found.push_back(*own_.obstacle);
    if (peer.obstacle)
      found.push_back({Side::peer, Step::tcp, peer.obstacle->reason, peer.obstacle->message});
    const auto is_link = [](const Downgrade& downgrade) { return downgrade.reason == Reason::link; };
    if (!std::ranges::all_of(found, is_link)) std::erase_if(found, is_link);
    return found;
  }

  Error refusal(const std::vector<Downgrade>& found) const {
    std::string text = options_.transport == Transport::verbs
                           ? "RDMA cannot be used, and TCP is not allowed"
                           : "RDMA is not used, and the peer allows no TCP";
    for (const Downgrade& obstacle : found) {
      text += (obstacle.side == Side::local ? ". Here (" : ". At the peer (") +
              std::string(to_string(obstacle.reason)) + "): " + obstacle.message;
    }
    return {Code::no_rdma, text};
  }

  Result<Connection> conclude() {
    if (options_.canceller && options_.canceller->cancelled()) return cancellation();
    own_.needs_rdma = options_.transport == Transport::verbs;
    if (own_.obstacle) own_.obstacle->message = own_.obstacle->message.substr(0, kMaxTextBytes);
    stream_.write(FrameType::verdict, encode(own_));
    VERBENA_PASS(peer_);
    const Result<Verdict> peer = *peer_ ? **peer_ : stream_.read<Verdict>(FrameType::verdict, waiter_);
    VERBENA_PASS(peer);
    Established made{.local = tcp_local_.text(), .peer = tcp_peer_.text()};
    if (own_.rail && peer->rail) {
      if (!peer->geometry.usable()) return stream_.refuse(violation("the peer's buffers are too small"));
      made.fabric = std::move(pair_);
      made.peer_geometry = peer->geometry;
      made.path = Path{*own_.rail, *peer->rail, mtu_bytes_};
    } else {
      made.downgrades = obstacles(*peer);
      if (own_.needs_rdma || peer->needs_rdma) return refusal(made.downgrades);
    }
    made.socket = stream_.release();
    return Connection(std::make_unique<Connection::State>(options_, std::move(made)));
  }

  SetupStream stream_;
  const Challenge& challenge_;
  const Options& options_;
  Waiter waiter_;
  SocketAddress tcp_local_;
  SocketAddress tcp_peer_;
  Rail rail_;
  unsigned mtu_bytes_ = 0;
  std::unique_ptr<QueuePair> pair_;
  Verdict own_;
  Result<std::optional<Verdict>> peer_;  // where it came early
};

}  // namespace

Result<Connection> negotiate_as_client(SetupStream stream, const Challenge& challenge, const Options& options,
                                       Deadline deadline) {
  return Negotiation(std::move(stream), challenge, options, deadline).as_client();
}

Result<Connection> negotiate_as_server(SetupStream stream, const Challenge& challenge, const Options& options,
                                       Deadline deadline) {
  return Negotiation(std::move(stream), challenge, options, deadline).as_server();
}

}  // namespace verbena::transfer
