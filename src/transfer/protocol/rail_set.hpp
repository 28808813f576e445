#pragma once

#include "transfer/protocol/channel.hpp"

namespace verbena::transfer {

// The number of a rail, or kStream.
using Way = unsigned;
inline constexpr Way kStream = kMaxRails;

// What set-up agreed on.
struct RailPlan {
  struct Entry {
    Fabric* fabric;  // it must outlive the engine
    Geometry peer;
    Path path;
  };
  std::vector<Entry> rails;
  bool is_client = true;  // which begins each attempt to connect a rail
  bool may_rejoin = true;
};

// The ways that frames can take, and the life of each rail: its queue pairs are connected, greet each other,
// carry frames until they fail, and are made anew.
class RailSet {
 public:
  RailSet(const Options& options, const RailPlan& plan);
  RailSet(const RailSet&) = delete;
  RailSet& operator=(const RailSet&) = delete;

  unsigned size() const { return static_cast<unsigned>(rails_.size()); }
  bool empty() const { return rails_.empty(); }
  Fabric& fabric(Way rail) const { return *rails_[rail].plan.fabric; }
  // Of a connected rail, or of kStream.
  Channel& channel(Way way) { return way == kStream ? stream_ : *rails_[way].channel; }
  Outbox& outbox() { return outbox_; }

  // It has a queue pair, whose completions must be polled.
  bool connected(Way rail) const { return rails_[rail].channel.has_value(); }
  // It is known to carry frames both ways, so it may be given work.
  bool up(Way rail) const { return rails_[rail].state == State::up; }
  unsigned up_count() const { return up_count_; }
  // Whether some rail's first attempt is still open.
  bool starting() const;
  // The way of frames that must stay in order: the first rail that is up, else TCP. Empty while starting.
  std::optional<Way> lead() const { return lead_; }
  std::uint64_t lead_changes() const { return lead_changes_; }
  // What fits a frame on every way.
  std::size_t max_body_bytes() const { return max_body_bytes_; }
  std::vector<RailTraffic> traffic() const;

  // A rail that has been fenced, whose work must go elsewhere.
  struct Fenced {
    Way rail;
    std::optional<Downgrade> cause;  // empty if it was no news: an attempt to rejoin failed
  };
  // The engine takes these after each call below, and before it calls anything else.
  std::optional<Fenced> take_fenced();

  void advance(Deadline now);
  // After all other frames, which return credits too. False if a rail needs another advance, for a fault.
  bool return_credits();
  Deadline next_timer() const;
  // Messages are moving. Rails rejoin only then, so that the attempts do not keep an idle connection awake.
  void note_use() { used_ = true; }

  Result<> on_join(Bytes body);
  Result<> on_lost(Bytes body);
  Result<> on_greeting(Way rail);
  bool greeted(Way rail) const { return rails_[rail].greeted; }
  void on_sent(Way rail);
  void on_failure(Way rail, std::string_view what);
  // Gives up the rails whose first attempt is still open.
  void stop_starting();
  // Fences every rail for good.
  void end();

 private:
  enum class State : std::uint8_t {
    awaited,   // the peer's JOIN is due
    greeting,  // connected
    up,
    down,
  };
  struct Entry {
    RailPlan::Entry plan;
    State state = State::awaited;
    std::uint64_t generation = 0;
    std::optional<Channel> channel;
    bool greeted = false;    // the peer's greeting has come
    bool delivered = false;  // ours has arrived
    unsigned failures = 0;
    std::string loss;  // the body of LOST, while this end has given it up
  };

  void offer(Way rail);
  void greet(Way rail);
  void check_up(Way rail);
  void give_up(Way rail, Downgrade cause);
  void fence(Way rail, const Downgrade& cause);
  void choose_lead();
  std::optional<Way> next_to_rejoin() const;

  const Options& options_;
  bool is_client_;
  bool may_rejoin_;
  Outbox outbox_;
  Channel stream_{outbox_};
  std::vector<Entry> rails_;
  std::size_t max_body_bytes_ = stream_.max_body_bytes();
  unsigned up_count_ = 0;
  std::optional<Way> lead_;
  std::uint64_t lead_changes_ = 0;
  std::deque<Fenced> fenced_;
  bool started_ = false;
  bool ended_ = false;

  bool used_ = false;       // since the last attempt to rejoin
  bool pause_due_ = false;  // a rail was lost, and the pause begins at the next advance
  unsigned pauses_ = 0;
  Deadline rejoin_after_;
  Way last_tried_ = 0;
};

}  // namespace verbena::transfer
