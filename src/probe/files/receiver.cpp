#include "probe/files/receiver.hpp"

#include "probe/files/arrivals.hpp"
#include "probe/files/downlink.hpp"

namespace verbena::probe::files {
namespace {

// With reasons of some 100 bytes, this stays far below the limit of a reply.
constexpr std::size_t kMostAnswersInReport = 512;
// Beyond one for each processor: a sync and a look at offers mostly wait.
constexpr std::size_t kWaitingThreads = 1;

class Receiver {
 public:
  Receiver(Downlink& link, const std::shared_ptr<Pulse>& pulse, Store& store, std::uint64_t digest_seed,
           const std::function<void(std::string_view)>& log)
      : link_(link),
        pulse_(*pulse),
        store_(store),
        log_(log),
        window_(store),
        intake_{{store.parts_in_use(), pulse}, digest_seed},
        arrivals_(intake_, store.top(), window_.size()) {}

  // Ends when the connection does. Once the client has been told that all is stored, that is no failure.
  Result<> run() {
    Result<> going = link_.send(transfer::encode(Terms{window_.size(), identity_of(store_.top()->file())}));
    while (going) going = step();
    return stage_ == Stage::told ? Result<>() : going;
  }

  // After a failure. What has arrived whole is still written, so that the next try need not send it.
  void wind_up() {
    while (crew_.busy()) {
      crew_.wait(std::chrono::seconds(1));
      static_cast<void>(crew_.collect());
    }
    arrivals_.store_batch();
    for (const std::string& line : arrivals_.take_news().log) log_(line);
  }

 private:
  enum class Stage : std::uint8_t { receiving, syncing, synced, told };

  Result<> step() {
    VERBENA_TRY(crew_.collect());
    start_work();
    VERBENA_TRY(report());
    for (bool wait = true;; wait = false) {
      VERBENA_ASSIGN(const std::optional<Downlink::Arrival> arrival, link_.poll(wait));
      if (!arrival) return wait ? link_.rest(crew_) : Result<>();
      start_opening(*arrival);
    }
  }

  void start_opening(const Downlink::Arrival& arrival) {
    crew_.post([this, arrival]() -> Crew::Sequel {
      Result<Unpacked> message = link_.open(arrival);
      const Result<> taken = message.and_then([this](const Unpacked& own) { return arrivals_.take(own); });
      return [this, arrival, taken,
              offers = taken ? std::move(message->delivery.offers) : std::nullopt]() mutable {
        link_.release(arrival);
        return offers ? keep(std::move(*offers)) : taken;
      };
    });
  }

  // Messages are opened side by side, so offers can overtake each other.
  Result<> keep(Offers offers) {
    waiting_entries_ += offers.entries.size();
    const std::uint64_t first = offers.first;
    const bool in_turn =
        first >= next_entry_ && waiting_entries_ + offers_.size() <= 2 * (window_.size() + kMostDepth);
    return in_turn && offers_.emplace(first, std::move(offers)).second
               ? Result<>()
               : broken_rule("offers come out of turn");
  }

  void start_work() {
    if (!offering_ && !offers_.empty() && offers_.begin()->first == next_entry_) {
      Offers offers = std::move(offers_.extract(offers_.begin()).mapped());
      next_entry_ += offers.entries.size();
      waiting_entries_ -= offers.entries.size();
      start_alone(offering_,
                  [this, own = std::move(offers)]() mutable { return arrivals_.offer(std::move(own)); });
    }
    if (!storing_ && arrivals_.has_batch()) {
      start_alone(storing_, [this] {
        arrivals_.store_batch();
        return Result<>();
      });
    }
    if (stage_ != Stage::receiving || !arrivals_.is_complete()) return;
    stage_ = Stage::syncing;
    crew_.post([this]() -> Crew::Sequel {
      return
          [this, synced = arrivals_.sync_names()] { return synced.map([this] { stage_ = Stage::synced; }); };
    });
  }

  // `running` is set until the work has been collected.
  void start_alone(bool& running, std::function<Result<>()> work) {
    running = true;
    crew_.post([&running, work = std::move(work)]() -> Crew::Sequel {
      return [&running, done = work()] {
        running = false;
        return done;
      };
    });
  }

  Result<> report() {
    if (stage_ == Stage::told) return {};
    Arrivals::News news = arrivals_.take_news();
    for (const std::string& line : news.log) log_(line);
    for (std::span<Answer> rest = news.answers; !rest.empty();) {
      const auto some = rest.first(std::min(rest.size(), kMostAnswersInReport));
      rest = rest.subspan(some.size());
      VERBENA_TRY(link_.send(transfer::encode(
          Report{{std::make_move_iterator(some.begin()), std::make_move_iterator(some.end())}})));
    }
    if (stage_ == Stage::synced) stage_ = Stage::told;
    if (stage_ != Stage::told && !pulse_.is_due()) return {};
    return link_.send(transfer::encode(Report{.finished = stage_ == Stage::told}));
  }

  Downlink& link_;
  Pulse& pulse_;
  Store& store_;
  const std::function<void(std::string_view)>& log_;
  Store::Window window_;
  Intake intake_;
  Arrivals arrivals_;
  std::map<std::uint64_t, Offers> offers_;  // by their first entry
  std::uint64_t next_entry_ = 0;
  std::size_t waiting_entries_ = 0;
  bool offering_ = false;
  bool storing_ = false;
  Stage stage_ = Stage::receiving;
  Crew crew_{Crew::usual_size() + kWaitingThreads};  // last, since its jobs use the rest
};

}  // namespace

Result<> receive(Connection& connection, const Greeting& greeting, Store& store, const ServerOptions& options,
                 const std::function<void(std::string_view)>& log) {
  VERBENA_ASSIGN(const Cipher cipher, choose_cipher(greeting.ciphers, options.allow_plaintext));
  const KeyExchange exchange;
  const Greeting ours = exchange.greeting(bit_of(cipher), options.timeout);
  VERBENA_ASSIGN(const Secrets secrets, exchange.finish(options.options.key, greeting, ours));
  VERBENA_TRY(send_reply(connection, ours));
  const auto pulse = std::make_shared<Pulse>(options.timeout, greeting.timeout);
  Downlink link(connection, secrets, pulse);
  Receiver receiver(link, pulse, store, secrets.digest_seed, log);
  Result<> received = receiver.run();
  if (!received) {
    connection.abort(options.options.canceller->cancelled() ? "the server is stopping"
                                                            : received.error().text());
    receiver.wind_up();
  }
  return received;
}

}  // namespace verbena::probe::files
