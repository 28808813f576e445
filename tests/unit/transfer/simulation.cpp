// Two engines, up to four fake rails and a fake TCP stream, stepped in a random order. An engine is advanced
// only when its real driver would be woken, so a lost wake-up shows as a hang.
#include "unit/transfer/simulation.hpp"

#include <fmt/core.h>

#include <random>

#include "transfer/protocol/engine.hpp"
#include "unit/transfer/fake_fabric.hpp"

namespace verbena::transfer {
namespace {

using Dice = std::minstd_rand;
constexpr char kHandedBack = '\xee';

std::string_view noise(std::size_t offset, std::size_t size) {
  static const std::string bytes = [] {
    std::string made(64 << 10, '\0');
    std::generate(made.begin(), made.end(),
                  [dice = Dice(1)]() mutable { return static_cast<char>(dice() >> 8); });
    return made;
  }();
  return std::string_view(bytes).substr(offset, size);
}

// A send or a receive. Its buffer is overwritten as soon as it is handed back, so that any later use shows.
struct Job {
  std::string_view content;
  std::string buffer;
  Request request{};
  std::optional<Result<std::size_t>> result;
};

struct Jobs {
  std::vector<Job> all;
  std::size_t started = 0;
  std::size_t finished = 0;
};

struct Node {
  std::deque<FakeFabric> fabrics;
  std::unique_ptr<Engine> engine;  // null once its process has gone
  Jobs sends;
  Jobs receives;
  std::optional<Request> closing;
  std::optional<Result<std::size_t>> closed;
  std::string in_transit;  // over TCP, towards this node
  bool stalled = false;    // that stream
  Statistics statistics;
  bool frozen = false;
  bool saw_error = false;
};

class World {
 public:
  explicit World(const Schedule& schedule) : schedule_(schedule), dice_(schedule.seed * 7919 + 1) {
    // A burst both ways is what runs both ends out of credits.
    const bool burst = roll(8) == 0;
    for (unsigned left = roll(12) == 0 ? 0 : 1 + roll(4); left > 0; --left) add_rail(burst);
    harmed_.resize(wires_.size());
    for (const int side : {0, 1})
      add_messages(side, burst ? 7 : roll(3) + (side == 0 ? 1 : 0), burst ? 4 : 9);
    for (const int side : {0, 1}) start_node(side);
    for (const Injection& injection : schedule.injections) {
      if (injection.fault == Fault::freeze) deadline_ = now_ + std::chrono::seconds(10);
    }
  }

  Outcome run() {
    constexpr unsigned kMaxSteps = 20'000;
    for (; outcome_.steps < kMaxSteps; ++outcome_.steps) {
      for (const Injection& injection : schedule_.injections) {
        if (injection.step == outcome_.steps) inject(injection);
      }
      if (!step() && !end_stalls() && !jump_to_timer()) break;
    }
    for (const int side : {0, 1}) {
      expect(!nodes_[side].engine || nodes_[side].frozen, "it hangs");
      exit(side);
    }
    for (const int side : {0, 1}) judge(nodes_[side], nodes_[1 - side]);
    for (const FakeWire& wire : wires_) {
      outcome_.problems.insert(outcome_.problems.end(), wire.misuse.begin(), wire.misuse.end());
      outcome_.seen["late write"] += wire.late_writes;
      outcome_.seen["queued FIN(failed)"] += wire.queued_failed_fins;
    }
    return outcome_;
  }

 private:
  unsigned roll(std::size_t sides) { return static_cast<unsigned>((dice_() >> 4) % sides); }
  void expect(bool holds, const char* otherwise) {
    if (!holds) outcome_.problems.emplace_back(otherwise);
  }

  void add_rail(bool for_burst) {
    FakeWire& wire = wires_.emplace_back();
    for (const int side : {0, 1}) {
      FakeWire::End& end = wire.ends[side];
      end.geometry = {1024U << roll(2), static_cast<std::uint16_t>(4 + roll(3)),
                      static_cast<std::uint16_t>(1 + roll(3))};
      if (for_burst) end.geometry = {1024, 4, 4};
      if (roll(8) == 0) end.max_region_bytes = 3000;
      end.locked_bytes = wires_.front().ends[side].locked_bytes;
    }
  }

  void add_messages(int side, unsigned count, unsigned kinds_of_size) {
    static constexpr std::array<std::size_t, 9> kSizes{0, 8, 200, 257, 4096, 4097, 9000, 14000, 25000};
    for (unsigned i = 0; i < count; ++i) {
      const std::string_view content = noise(roll(40'000), kSizes.at(roll(kinds_of_size)));
      nodes_[side].sends.all.push_back({content, std::string(content)});
      nodes_[1 - side].receives.all.push_back({content, std::string(content.size() + roll(2), '\0')});
    }
  }

  void start_node(int side) {
    const Options options{.eager_bytes = 256,
                          .fragment_bytes = std::size_t{4096} << roll(2),
                          .fragments_in_flight = 1 + roll(4),
                          .copies_in_flight = 1 + roll(3),
                          .retries = roll(6),
                          .link_timeout = std::chrono::milliseconds(1 + roll(4))};
    Node& node = nodes_[side];
    RailPlan plan{.is_client = side == static_cast<int>(schedule_.seed % 2)};
    for (FakeWire& wire : wires_) {
      plan.rails.push_back({&node.fabrics.emplace_back(wire, side), wire.ends[1 - side].geometry});
    }
    node.engine = std::make_unique<Engine>(options, plan);
    node.engine->advance(now_);
    for (const Job& job : node.receives.all) {
      if (roll(4) == 0)
        static_cast<void>(node.engine->register_buffer(bytes_of(job.buffer), Access::remote_write));
    }
  }

  // Does one thing that can happen now, if there is any.
  bool step() {
    static constexpr std::array kActions{&World::start_send, &World::start_receive, &World::close,
                                         &World::write_tcp,  &World::read_tcp,      &World::poll,
                                         &World::carry,      &World::complete,      &World::leave};
    static constexpr std::array<unsigned, 6> kStrides{1, 5, 7, 11, 13, 17};  // each visits all 18 choices
    if (roll(16) == 0) pass(std::chrono::milliseconds(1));
    const unsigned stride = kStrides[roll(kStrides.size())];
    for (unsigned i = 0, choice = roll(18); i < 18; ++i, choice = (choice + stride) % 18) {
      if ((this->*kActions[choice / 2])(static_cast<int>(choice % 2))) return true;
    }
    return false;
  }

  Engine* awake(int side) { return nodes_[side].frozen ? nullptr : nodes_[side].engine.get(); }

  bool advance(int side) {
    nodes_[side].engine->advance(now_);
    collect(nodes_[side]);
    return true;
  }

  void pass(std::chrono::nanoseconds time) {
    now_ += time;
    for (const int side : {0, 1}) {
      if (awake(side) != nullptr && awake(side)->next_timer() <= now_) advance(side);
    }
  }

  bool end_stalls() {
    const bool any = nodes_[0].stalled || nodes_[1].stalled;
    nodes_[0].stalled = nodes_[1].stalled = false;
    return any;
  }

  bool jump_to_timer() {
    Deadline next = kNever;
    for (const int side : {0, 1})
      next = std::min(next, awake(side) != nullptr ? awake(side)->next_timer() : kNever);
    if (next != kNever) pass(std::max(next, now_) - now_);
    return next != kNever;
  }

  bool may_start(int side, const Jobs& jobs) {
    return awake(side) != nullptr && !nodes_[side].closing && !nodes_[side].saw_error &&
           jobs.started < jobs.all.size();
  }

  bool start_send(int side) {
    Jobs& jobs = nodes_[side].sends;
    if (!may_start(side, jobs)) return false;
    Job& job = jobs.all[jobs.started++];
    job.request = awake(side)->send(bytes_of(job.buffer), deadline_);
    return advance(side);
  }

  bool start_receive(int side) {
    Jobs& jobs = nodes_[side].receives;
    if (!may_start(side, jobs)) return false;
    Job& job = jobs.all[jobs.started++];
    job.request = awake(side)->receive(std::as_writable_bytes(std::span(job.buffer)), deadline_);
    return advance(side);
  }

  bool close(int side) {
    Node& node = nodes_[side];
    const bool finished =
        node.sends.started == node.sends.all.size() && node.receives.finished == node.receives.all.size();
    if (awake(side) == nullptr || node.closing || !(finished || node.saw_error)) return false;
    node.closing = node.engine->close(deadline_);
    return advance(side);
  }

  bool write_tcp(int side) {
    if (awake(side) == nullptr || awake(side)->outbox().empty()) return false;
    nodes_[1 - side].in_transit += drain_stream(*awake(side), roll(2) == 0 ? SIZE_MAX : 1 + roll(3000));
    return advance(side);
  }

  bool read_tcp(int side) {
    std::string& bytes = nodes_[side].in_transit;
    if (nodes_[side].stalled) return false;
    if (awake(side) == nullptr || awake(side)->ended() || (bytes.empty() && nodes_[1 - side].engine))
      return false;
    if (bytes.empty()) awake(side)->on_stream_end("gone");
    const std::size_t count = roll(2) == 0 ? bytes.size() : 1 + roll(roll(2) == 0 ? 50 : 5000);
    feed_stream(*awake(side), std::string_view(bytes).substr(0, count));
    bytes.erase(0, count);
    return advance(side);
  }

  bool poll(int side) { return awake(side) != nullptr && awake(side)->poll_rails() && advance(side); }

  // Any one that has something in that queue.
  FakeWire* wire_with(int side, auto FakeWire::End::* queue) {
    const std::size_t count = wires_.size();
    for (std::size_t i = 0, first = roll(12); i < count; ++i) {
      FakeWire& wire = wires_[(first + i) % count];
      if (!(wire.ends[side].*queue).empty()) return &wire;
    }
    return nullptr;
  }

  bool carry(int side) {
    FakeWire* wire = wire_with(side, &FakeWire::End::posted);
    if (wire != nullptr) wire->carry(side);
    return wire != nullptr;
  }

  bool complete(int side) {
    FakeWire* wire = wire_with(side, &FakeWire::End::carried_out);
    if (wire != nullptr) wire->complete(side);
    return wire != nullptr;
  }

  bool leave(int side) {
    if (awake(side) == nullptr || !nodes_[side].closed || !awake(side)->outbox().empty()) return false;
    exit(side);
    return true;
  }

  void exit(int side) {
    Node& node = nodes_[side];
    if (!node.engine) return;
    node.engine->abort({Code::aborted, "exit"});
    collect(node);
    node.statistics = node.engine->statistics();
    node.engine.reset();
    node.fabrics.clear();
  }

  void collect(Node& node) {
    for (Jobs* jobs : {&node.sends, &node.receives}) {
      for (std::size_t i = 0; i < jobs->started && jobs->finished < jobs->started; ++i) {
        Job& job = jobs->all[i];
        if (job.result || node.engine->pending(job.request)) continue;
        job.result = node.engine->take(job.request);
        ++jobs->finished;
        node.saw_error = node.saw_error || !*job.result;
        expect(!*job.result || job.buffer.substr(0, **job.result) == job.content, "a message is damaged");
        job.buffer.assign(job.buffer.size(), kHandedBack);
      }
    }
    if (node.closing && !node.closed && !node.engine->pending(*node.closing))
      node.closed = node.engine->take(*node.closing);
  }

  void inject(const Injection& injection) {
    const auto [step, fault, side, rail] = injection;
    Node& node = nodes_[side];
    if (awake(side) == nullptr) return;
    survivable_ = survivable_ && static_cast<unsigned>(fault) < kSurvivableFaults;
    switch (fault) {
      case Fault::stream_stalls: node.stalled = true; break;
      case Fault::harmless_cancel: cancel_spare_receive(node); break;
      case Fault::cancel: cancel_newest(node, roll(2) == 0 ? node.sends : node.receives); break;
      case Fault::early_close: node.saw_error = true; break;
      case Fault::abort: node.engine->abort({Code::aborted, "on purpose"}); break;
      case Fault::crash: return exit(side);
      case Fault::freeze: node.frozen = true; return;
      case Fault::memlock:
      case Fault::limits_lift:
      case Fault::link_mended:
      case Fault::all_links_cut:
        for (std::size_t each = 0, amount = roll(4); each < wires_.size(); ++each) {
          inject_on_rail(fault, side, each, amount);
        }
        break;
      default:
        if (!wires_.empty()) inject_on_rail(fault, side, rail % wires_.size(), roll(4));
    }
    advance(side);
  }

  void inject_on_rail(Fault fault, int side, std::size_t rail, std::size_t amount) {
    FakeWire& wire = wires_[rail];
    FakeWire::End& end = wire.ends[side];
    switch (fault) {
      case Fault::memlock: end.memlock_bytes = amount * 2500; return;
      case Fault::cgroup: end.max_regions = amount % 2; return;
      case Fault::passing_refusal:
        std::tie(end.refusal, end.refusals) = std::pair(EAGAIN, 1 + roll(8));
        return;
      case Fault::unpinnable: std::tie(end.refusal, end.refusals) = std::pair(EFAULT, 1 + roll(3)); return;
      case Fault::limits_lift: end.memlock_bytes = end.max_regions = SIZE_MAX; return;
      case Fault::link_mended: wire.cut = false; return;
      case Fault::false_alarm: wire.fail(side); break;
      case Fault::post_refused: end.refuses_posts = true; break;
      case Fault::join_refused: end.refused_joins = 1 + roll(3); break;
      default: wire.cut = true;
    }
    harmed_[rail] = true;
  }

  void cancel_spare_receive(Node& node) {
    if (node.engine->next_size() || node.engine->ended()) return;
    const Request request = node.engine->receive({}, kNever);
    node.engine->cancel(request, {Code::cancelled, "cancelled"});
    expect(!node.engine->take(request) && !node.engine->ended(), "a harmless cancel did harm");
  }

  void cancel_newest(Node& node, const Jobs& jobs) {
    if (jobs.started > 0)
      node.engine->cancel(jobs.all[jobs.started - 1].request, {Code::cancelled, "cancelled"});
  }

  void judge(const Node& sender, const Node& receiver) {
    std::uint64_t received_bytes = 0;
    for (std::size_t i = 0; i < sender.sends.all.size(); ++i) {
      const Job& send = sender.sends.all[i];
      const Job& receive = receiver.receives.all[i];
      const bool arrived = receive.result && *receive.result;
      received_bytes += arrived ? send.content.size() : 0;
      expect(arrived || !survivable_, "a message was lost to a fault that is to be survived");
      expect(!receive.result || receive.buffer == std::string(receive.buffer.size(), kHandedBack),
             "a buffer was written after it was handed back");
      if (send.result)
        judge_send(*send.result, send.content.size(), arrived, sender.closed && *sender.closed);
    }
    expect(receiver.statistics.received.total() == received_bytes, "bytes were counted twice or not at all");
    for (const Downgrade& downgrade : sender.statistics.downgrades) {
      ++outcome_.seen[fmt::format("{} for {}", to_string(downgrade.step), to_string(downgrade.reason))];
    }
    judge_rails(receiver.statistics);
    if (!survivable_) return;
    expect(receiver.statistics.received.tcp == 0 || std::ranges::count(harmed_, false) == 0,
           "TCP was used beside a sound rail");
    for (std::size_t rail = 0; rail < wires_.size(); ++rail) {
      expect(sender.statistics.rails[rail].sent_bytes == receiver.statistics.rails[rail].received_bytes,
             "the two ends count a rail differently");
    }
    expect(sender.closed && *sender.closed, "close failed");
    expect(sender.statistics.sent == receiver.statistics.received, "the two ends count differently");
  }

  void judge_rails(const Statistics& statistics) {
    std::uint64_t total = 0;
    unsigned carriers = 0;
    for (const RailTraffic& rail : statistics.rails) {
      total += rail.received_bytes;
      carriers += rail.received_bytes > 0 ? 1 : 0;
      outcome_.seen["rail came back"] += rail.up && rail.failures > 0 ? 1 : 0;
      outcome_.seen["rail lost twice"] += rail.failures > 1 ? 1 : 0;
    }
    outcome_.seen["four rails carried"] += carriers == 4 ? 1 : 0;
    expect(total == statistics.received.rdma + statistics.received.copied, "the rails' bytes do not add up");
  }

  void judge_send(const Result<std::size_t>& result, std::size_t size, bool arrived, bool confirmed) {
    if (result) return expect(arrived || (size <= 256 && !confirmed), "a send succeeded that did not arrive");
    ++outcome_.seen[std::string(to_string(result.error().code))];
    expect(!survivable_, "a send failed");
    expect(result.error().code != Code::protocol, result.error().message.c_str());
    expect(!arrived || result.error().code == Code::outcome_unknown, "a send failed that did arrive");
  }

  const Schedule& schedule_;
  Dice dice_;
  std::deque<FakeWire> wires_;
  std::vector<bool> harmed_;  // for each rail
  std::array<Node, 2> nodes_;
  Deadline now_ = Deadline() + std::chrono::hours(1);
  Deadline deadline_ = kNever;  // set only against a frozen peer, so that it hides no hang
  bool survivable_ = true;
  Outcome outcome_;
};

}  // namespace

Outcome simulate(const Schedule& schedule) { return World(schedule).run(); }

}  // namespace verbena::transfer
