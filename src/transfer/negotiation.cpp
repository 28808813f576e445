#include "transfer/negotiation.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cerrno>

#include "base/text.hpp"
#include "base/time.hpp"
#include "transfer/connection_state.hpp"
#include "transfer/rail_choice.hpp"
#include "transfer/verbs/rendezvous.hpp"

namespace verbena::transfer {
namespace {

Downgrade obstacle_of(const verbena::Error& error) {
  Downgrade obstacle = explain_failure(error);
  obstacle.message.resize(std::min(obstacle.message.size(), kMaxTextBytes));
  return obstacle;
}

std::string list_of(const std::vector<RailEnd>& ends) {
  constexpr std::size_t kMostNamed = 4;
  std::vector<std::string> texts;
  for (const Rail& rail : rails_of(ends)) {
    texts.push_back(texts.size() < kMostNamed ? fmt::format("{} ({})", name_of(rail), whereabouts_of(rail))
                                              : "...");
    if (texts.size() > kMostNamed) break;
  }
  return printable(join(texts, ", "));
}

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
    const Proposal proposal = propose();
    stream_.write(FrameType::propose, encode(proposal));
    const Result<Offer> offer = stream_.read<Offer>(FrameType::offer, waiter_);
    VERBENA_PASS(offer);
    note(Side::local, proposal.obstacle);
    note(Side::peer, offer->obstacle);
    if (offer->rails.size() > most_rails()) return stream_.refuse(violation("OFFER has too many rails"));
    for (const OfferedRail& rail : offer->rails) {
      if (rail.client_end >= proposal.ends.size() ||
          proposal.ends[rail.client_end].wire != rail.server_end.wire) {
        return stream_.refuse(violation("OFFER names a rail that was not proposed"));
      }
      add_rail(proposal.ends[rail.client_end], rail.server_end, proposal).cm_port = rail.cm_port;
    }
    open_rails();
    return conclude(offer->needs_rdma);
  }

  Result<Connection> as_server() {
    is_client_ = false;
    const Result<Proposal> proposal = stream_.read<Proposal>(FrameType::propose, waiter_);
    VERBENA_PASS(proposal);
    Offer offer{.needs_rdma = needs_rdma()};
    if (!proposal->ends.empty()) {
      if (const Attempt<> made = fill_offer(*proposal, offer); !made)
        offer.obstacle = obstacle_of(made.error());
    }
    stream_.write(FrameType::offer, encode(offer));
    note(Side::local, offer.obstacle);
    note(Side::peer, proposal->obstacle);
    return conclude(proposal->needs_rdma);
  }

 private:
  struct Trial {
    PathSettings path;
    std::uint16_t cm_port = 0;
    std::unique_ptr<QueuePair> pair;  // null once it has failed
    std::optional<Downgrade> obstacle;
  };

  bool needs_rdma() const { return options_.transport == Transport::verbs; }
  std::size_t most_rails() const { return challenge_.shares(kSeveralRails) ? kMaxRails : 1; }
  // A fabric that swallows packets must leave time to agree on TCP.
  Deadline share_of_time(std::size_t parts) const {
    return mono_now() + (waiter_.deadline - mono_now()) / static_cast<int>(2 * parts);
  }

  Proposal propose() const {
    Proposal proposal{.needs_rdma = needs_rdma(),
                      .rail_was_chosen = !(options_.device + options_.source_address + options_.peer_device +
                                           options_.peer_address)
                                              .empty(),
                      .server_device = options_.peer_device,
                      .server_address = options_.peer_address,
                      .traffic_class = options_.traffic_class,
                      .service_level = options_.service_level};
    if (options_.transport == Transport::tcp) return proposal;
    Attempt<FoundEnds> found = own_ends(options_);
    const Attempt<> usable = found ? keep_usable(found->ends) : fail(found.error());
    if (!usable) {
      proposal.obstacle = obstacle_of(usable.error());
      return proposal;
    }
    proposal.ends = std::move(found->ends);
    if (found->limit) proposal.obstacle = obstacle_of(*found->limit);
    return proposal;
  }

  Attempt<FoundEnds> ends_for(const Proposal& proposal) const {
    const auto none = [](std::string why) {
      return fail(verbena::Error{Cause::unsupported, std::move(why), ENODEV});
    };
    if (options_.transport == Transport::tcp) return none("the server was told to use TCP alone");
    const RailFilter wish = RailFilter::of(proposal.server_device, 0, proposal.server_address);
    // Devices that the client does not want need not be opened.
    Options narrowed = options_;
    if (narrowed.device.empty()) narrowed.device = wish.device;
    VERBENA_ASSIGN(FoundEnds found, own_ends(narrowed));
    const std::string all = list_of(found.ends);
    std::erase_if(found.ends, [&wish](const RailEnd& end) { return !wish.allows(end.rail); });
    if (found.ends.empty()) {
      return none(fmt::format("{} is not among the server's rails: {}",
                              printable(wish.address.empty() ? proposal.server_device : wish.address), all));
    }
    VERBENA_TRY(keep_usable(found.ends));
    return found;
  }

  Attempt<> fill_offer(const Proposal& proposal, Offer& offer) {
    VERBENA_ASSIGN(const FoundEnds found, ends_for(proposal));
    std::vector<Pairing> pairs =
        pair_ends(proposal.ends, found.ends, {tcp_peer_.ip(), tcp_local_.ip()}, proposal.rail_was_chosen);
    if (pairs.empty()) {
      return fail(found.limit.value_or(verbena::Error{
          Cause::unsupported,
          fmt::format(
              "no two ports share a fabric, a partition and a kind of address: the client has {}, and the "
              "server {}",
              list_of(proposal.ends), list_of(found.ends)),
          ENODEV}));
    }
    pairs.resize(std::min(pairs.size(), most_rails()));
    if (found.limit && pairs.size() < rails_of(proposal.ends).size())
      offer.obstacle = obstacle_of(*found.limit);
    for (const Pairing& pair : pairs) add_rail(proposal.ends[pair.client], found.ends[pair.server], proposal);
    open_rails();
    for (std::size_t i = 0; i < pairs.size(); ++i) {
      Trial& trial = trials_[i];
      if (trial.pair && trial.pair->is_iwarp()) {
        const auto port = listen_for_queue_pair(*trial.pair, trial.path.traffic_class);
        port ? void(trial.cm_port = *port) : give_up(trial, port.error());
      }
      offer.rails.push_back({static_cast<std::uint16_t>(pairs[i].client), trial.path.own, trial.cm_port});
    }
    return {};
  }

  Trial& add_rail(const RailEnd& client, const RailEnd& server, const Proposal& proposal) {
    return trials_.emplace_back(
        Trial{{.own = is_client_ ? client : server,
               .peer = is_client_ ? server : client,
               .partition = shared_partition(client, server).value_or(0),
               .traffic_class = proposal.traffic_class ? proposal.traffic_class : options_.traffic_class,
               .service_level = proposal.service_level ? proposal.service_level : options_.service_level,
               .link_timeout = options_.link_timeout}});
  }

  // It keeps the reason, unless that is only that the peer gave up first.
  static void give_up(Trial& trial, const verbena::Error& error) {
    trial.pair.reset();
    if (error.errno_value != ECANCELED)
      trial.obstacle = obstacle_of(error.within(name_of(trial.path.own.rail)));
  }

  void open_rails() {
    const SlotPool::Plan plan = SlotPool::plan_for(trials_.size());
    std::size_t opened = 0;
    for (Trial& trial : trials_) {
      // With several rails, waiting for one would hold up the others, and it can rejoin later.
      if (trials_.size() == 1) trial.path.patient_until = after(options_.link_timeout);
      auto pair = opened < plan.rails ? QueuePair::open(trial.path, plan.geometries)
                                      : fail(errno_error(ENOMEM, "buffers for another rail"));
      opened += pair ? 1 : 0;
      pair ? void(trial.pair = std::move(*pair)) : give_up(trial, pair.error());
    }
  }

  Attempt<> meet_by_cm(Trial& trial, Deadline deadline) {
    const Waiter waiter{deadline, options_.canceller};
    const Digest client = challenge_.digest(options_.key, Purpose::client_token);
    const Digest server = challenge_.digest(options_.key, Purpose::server_token);
    const Rendezvous meeting{is_client_ ? client : server, is_client_ ? server : client,
                             trial.path.traffic_class,
                             [this, &waiter](int descriptor) { return await(descriptor, waiter); }};
    if (!is_client_) return accept_queue_pair(*trial.pair, meeting);
    const auto listener = SocketAddress::parse(trial.path.peer.rail.address, trial.cm_port);
    return listener && trial.cm_port != 0 ? connect_queue_pair(*trial.pair, *listener, meeting)
                                          : called_off();
  }

  static Failure called_off() { return fail(verbena::Error{Cause::gone, "called off", ECANCELED}); }

  // Waits for rdma_cm, and stops when the peer says over TCP that it has given up.
  Attempt<> await(int descriptor, const Waiter& waiter) {
    if (!early_ || (*early_ && !(*early_)->geometry)) return called_off();
    std::array<pollfd, 2> watched{
        {{descriptor, POLLIN, 0}, {*early_ ? -1 : stream_.descriptor(), POLLIN, 0}}};
    if (const Result<> woken = waiter.wait(watched); !woken) {
      if (woken.error().code == Code::cancelled) return called_off();
      return fail(verbena::Error{Cause::timed_out, "no answer in time", ETIMEDOUT});
    }
    if (watched[1].revents != 0) early_ = stream_.try_read<Verdict>(FrameType::verdict);
    return {};
  }

  Result<> agree_on(Trial& trial, Deadline deadline, Established& made) {
    early_ = std::optional<Verdict>();
    if (trial.pair && trial.pair->is_iwarp()) {
      if (const Attempt<> met = meet_by_cm(trial, deadline); !met) give_up(trial, met.error());
    }
    if (options_.canceller && options_.canceller->cancelled()) return cancellation();
    stream_.write(
        FrameType::verdict,
        encode(Verdict{trial.pair ? std::optional(trial.pair->geometry()) : std::nullopt, trial.obstacle}));
    VERBENA_PASS(early_);
    const Result<Verdict> peer = *early_ ? **early_ : stream_.read<Verdict>(FrameType::verdict, waiter_);
    VERBENA_PASS(peer);
    note(Side::local, trial.obstacle);
    note(Side::peer, peer->obstacle);
    std::unique_ptr<QueuePair> pair = std::move(trial.pair);
    if (!pair || !peer->geometry) return {};
    if (!peer->geometry->usable()) return stream_.refuse(violation("the peer's buffers are too small"));
    made.plan.rails.push_back(
        {pair.get(), *peer->geometry, {trial.path.own.rail, trial.path.peer.rail, trial.path.mtu_bytes()}});
    made.fabrics.push_back(std::move(pair));
    return {};
  }

  void note(Side side, const std::optional<Downgrade>& obstacle) {
    if (!obstacle) return;
    const auto same = [&](const Downgrade& other) {
      return other.side == side && other.reason == obstacle->reason;
    };
    if (std::ranges::none_of(obstacles_, same))
      obstacles_.push_back({side, Step::tcp, obstacle->reason, obstacle->message});
  }

  Error refusal() const {
    std::string text = needs_rdma() ? "RDMA cannot be used, and TCP is not allowed"
                                    : "RDMA is not used, and the peer allows no TCP";
    for (const Downgrade& obstacle : obstacles_) {
      text += (obstacle.side == Side::local ? ". Here (" : ". At the peer (") +
              std::string(to_string(obstacle.reason)) + "): " + obstacle.message;
    }
    return {Code::no_rdma, text};
  }

  Result<Connection> conclude(bool peer_needs_rdma) {
    Established made{.local = tcp_local_.text(),
                     .peer = tcp_peer_.text(),
                     .plan = {.is_client = is_client_, .may_rejoin = challenge_.shares(kRejoining)}};
    for (std::size_t i = 0; i < trials_.size(); ++i) {
      VERBENA_PASS(agree_on(trials_[i], share_of_time(trials_.size() - i), made));
    }
    // An end that meets a limit looks like a dead link to the other, which is then no news.
    const auto is_link = [](const Downgrade& downgrade) { return downgrade.reason == Reason::link; };
    if (!std::ranges::all_of(obstacles_, is_link)) std::erase_if(obstacles_, is_link);
    if (made.fabrics.empty() && (needs_rdma() || peer_needs_rdma)) return refusal();
    for (Downgrade& obstacle : obstacles_)
      obstacle.step = made.fabrics.empty() ? Step::tcp : Step::fewer_rails;
    made.downgrades = obstacles_;
    made.socket = stream_.release();
    auto state = std::make_unique<Connection::State>(options_, std::move(made));
    VERBENA_PASS(state->start_rails(share_of_time(1)));
    return Connection(std::move(state));
  }

  SetupStream stream_;
  const Challenge& challenge_;
  const Options& options_;
  Waiter waiter_;
  SocketAddress tcp_local_;
  SocketAddress tcp_peer_;
  bool is_client_ = true;
  std::vector<Trial> trials_;
  std::vector<Downgrade> obstacles_;
  Result<std::optional<Verdict>> early_;  // the peer's, where it came while rdma_cm was at work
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
