#include "probe/files/sender.hpp"

#include <fmt/core.h>
#include <poll.h>

#include <unordered_map>

#include "base/text.hpp"
#include "probe/files/census.hpp"
#include "probe/files/reader.hpp"
#include "probe/files/uplink.hpp"

namespace verbena::probe::files {
namespace {

constexpr std::size_t kMostOffers = 256;
constexpr std::size_t kMostOfferedNameBytes = 256 * kKiB;
// Few enough that small files are shared out among the threads.
constexpr std::size_t kMostTasksInJob = 128;
constexpr std::size_t kJobBudget = kMessageBytes - kKiB;
constexpr std::chrono::seconds kPatienceForParting(5);

// An entry that was offered, and has not had the server's last word.
struct Outgoing {
  SourcePointer source;
  std::shared_ptr<Reader> reader;
  bool queued = false;
  std::uint64_t read_bytes = 0;
  std::uint64_t sent_bytes = 0;
  std::optional<Error> failure;
};

struct Planned {
  std::shared_ptr<Reader> reader;
  Task task;
};

class Sender {
 public:
  Sender(Uplink& link, const Order& order, const std::vector<SourcePointer>& roots, Duration timeout,
         std::size_t descriptors)
      : link_(link),
        order_(order),
        alone_(roots.size() == 1 && roots[0]->entry.kind != Kind::folder),
        window_(std::clamp<std::size_t>(descriptors, 1, link.terms().window)),
        tools_{link.digest_seed(), timeout, order.overwrite, alone_},
        walker_(roots, link.terms().folder) {
    if (order.progress) census_.emplace(roots, link.terms().folder);
  }

  // A failure here is that of the connection.
  Result<> run() {
    for (;;) {
      VERBENA_TRY(crew_.collect());
      VERBENA_TRY(read_reports());
      if (finished_) return {};
      offer_more();
      while (link_.has_room() && start_job()) {
      }
      if (order_.progress) order_.progress(done_, census_->total());
      VERBENA_TRY(rest());
    }
  }

  const Sent& sent() const { return sent_; }
  // Whether the server may have all that it needs.
  bool may_be_stored() const { return alone_ && vouched_ && !last_failure_; }
  bool is_alone() const { return alone_; }

  Result<> outcome() const {
    if (!last_failure_) return {};
    if (alone_) return fail(*last_failure_);
    return fail(Cause::failed, fmt::format("{} {} not stored; the rest was", failures_,
                                           failures_ == 1 ? "path was" : "paths were"));
  }

 private:
  Result<> read_reports() {
    while (!finished_) {
      VERBENA_ASSIGN(const std::optional<Report> report, link_.poll());
      if (!report) return {};
      for (const Answer& answer : report->answers) VERBENA_TRY(take(answer));
      finished_ = report->finished;
    }
    if (!walked_ || !outgoing_.empty()) return broken_rule("the server finished too early");
    return {};
  }

  Result<> take(const Answer& answer) {
    const auto found = outgoing_.find(answer.file);
    if (found == outgoing_.end()) return broken_rule("an answer names no open entry");
    Outgoing& file = found->second;
    if (answer.is_final()) {
      conclude(file, answer);
      outgoing_.erase(found);
      return {};
    }
    if (file.failure) return {};
    if (answer.type == Answer::Type::miss) {
      VERBENA_TRY(file.reader ? file.reader->resend(answer) : broken_rule("a miss comes too early"));
      enqueue(answer.file, file, true);
      return {};
    }
    drop_reader(file);
    done_.bytes -= std::exchange(file.read_bytes, 0);
    vouched_ = false;
    file.reader = Reader::make(file.source, answer, tools_);
    enqueue(answer.file, file, false);
    return {};
  }

  void conclude(Outgoing& file, const Answer& answer) {
    const Entry& entry = file.source->entry;
    if (entry.kind == Kind::file) done_.bytes += entry.size_bytes - file.read_bytes;
    const bool is_file = entry.kind == Kind::file || entry.kind == Kind::stream;
    done_.files += is_file ? 1 : 0;
    if (answer.type != Answer::Type::refused) {
      ++(is_file ? sent_.files : entry.kind == Kind::folder ? sent_.folders : sent_.links);
      sent_.identical_files += is_file && answer.type == Answer::Type::same ? 1 : 0;
      sent_.skipped_bytes += entry.size_bytes - std::min(entry.size_bytes, file.sent_bytes);
      if (file.reader && file.reader->checksum()) sent_.checksum = file.reader->checksum()->value();
    } else if (file.failure) {
      note_failure(*file.source, *file.failure);
    } else if (!answer.why.empty() || entry.depth == 0) {
      note_failure(*file.source, {Cause::failed, "on the server: " + answer.why});
    } else if (!last_failure_) {
      // Its folder was refused, which is said once.
      last_failure_.emplace();
    }
    drop_reader(file);
  }

  void note_failure(const Source& source, const Error& why) {
    ++failures_;
    last_failure_ =
        Error{why.cause, fmt::format("{} was not stored: {}", printable(source.label()), why.text())};
    if (!alone_ && order_.warn) order_.warn(last_failure_->message);
  }

  static void drop_reader(Outgoing& file) {
    if (const auto reader = std::exchange(file.reader, nullptr)) reader->retire();
  }

  void withdraw(std::uint64_t number, Outgoing& file, const Error& why) {
    file.failure = why;
    drop_reader(file);
    withdrawals_.push_back({Piece::Type::withdraw, number});
  }

  // A file that has begun goes first, so that few are open at a time.
  void enqueue(std::uint64_t number, Outgoing& file, bool begun) {
    if (std::exchange(file.queued, true)) return;
    queue_.insert(begun ? queue_.begin() : queue_.end(), number);
  }

  // One walk at a time, and not for just a few entries while others keep the link busy.
  void offer_more() {
    const std::size_t open = outgoing_.size() - std::min(outgoing_.size(), walked_depth_);
    const std::size_t count = std::min(kMostOffers, window_ - std::min(window_, open));
    if (walking_ || walked_ || !link_.has_room() || count < std::min(kMostOffers, (window_ + 1) / 2)) return;
    walking_ = true;
    crew_.post([this, count, first = offered_, slot = link_.take_slot()]() -> Crew::Sequel {
      std::vector<Walker::Step> steps;
      Delivery delivery{Offers{.first = first, .overwrite = order_.overwrite}};
      for (std::size_t name_bytes = 0; steps.size() < count && name_bytes < kMostOfferedNameBytes;) {
        std::optional<Walker::Step> step = walker_.next();
        delivery.offers->last = !step;
        if (!step) break;
        const Entry& entry = step->source->entry;
        if (!step->failure && step->left_out.empty()) delivery.offers->entries.push_back(entry);
        name_bytes += entry.name.size() + entry.target.size();
        steps.push_back(std::move(*step));
      }
      const bool last = delivery.offers->last;
      if (!last && delivery.offers->entries.empty()) delivery.offers.reset();
      return [this, steps = std::move(steps), last, sealed = link_.seal(slot, 0, delivery)]() -> Result<> {
        for (const Walker::Step& step : steps) note_step(step);
        walking_ = false;
        walked_ = last;
        link_.send(sealed);
        return {};
      };
    });
  }

  void note_step(const Walker::Step& step) {
    if (step.failure) return note_failure(*step.source, *step.failure);
    if (step.left_out.empty()) {
      const Entry& entry = step.source->entry;
      walked_depth_ = entry.depth + (entry.kind == Kind::folder ? 1U : 0U);
      outgoing_.emplace(offered_++, Outgoing{step.source});
      return;
    }
    ++sent_.left_out;
    if (order_.warn)
      order_.warn(fmt::format("{} is left out: {}", printable(step.source->label()), step.left_out));
  }

  std::optional<Planned> next_task() {
    if (held_over_) return std::exchange(held_over_, std::nullopt);
    awaited_input_ = -1;
    for (std::size_t turn = 0; turn < queue_.size();) {
      const auto found = outgoing_.find(queue_[turn]);
      if (found != outgoing_.end() && found->second.reader) {
        Outgoing& file = found->second;
        Result<std::optional<Task>> task = file.reader->plan();
        if (task && *task) {
          if ((*task)->piece.size_bytes == kBlockBytes) give_way(turn);
          return Planned{file.reader, std::move(**task)};
        }
        if (!task) {
          withdraw(found->first, file, task.error());
        } else if (file.reader->awaited_input() >= 0) {
          awaited_input_ = file.reader->awaited_input();
          ++turn;
          continue;
        }
        file.queued = false;
      }
      queue_.erase(queue_.begin() + static_cast<std::ptrdiff_t>(turn));
    }
    return std::nullopt;
  }

  // A kernel takes one write to a file at a time, so a few large files take turns.
  void give_way(std::size_t turn) {
    const auto first = queue_.begin() + static_cast<std::ptrdiff_t>(turn);
    std::rotate(first, first + 1,
                first + static_cast<std::ptrdiff_t>(std::min(files_at_once_, queue_.size() - turn)));
  }

  bool start_job() {
    std::vector<Planned> tasks;
    for (std::size_t cost = 0; tasks.size() < kMostTasksInJob;) {
      std::optional<Planned> next = next_task();
      if (!next) break;
      cost += next->task.cost();
      if (cost > kJobBudget) {
        held_over_ = std::move(next);
        break;
      }
      tasks.push_back(std::move(*next));
    }
    if (tasks.empty()) return send_withdrawals();
    crew_.post([this, tasks = std::move(tasks), slot = link_.take_slot()]() mutable -> Crew::Sequel {
      Draft draft;
      for (auto& [reader, task] : tasks) {
        task.outcome = reader->perform(task, draft);
        if (!task.outcome && reader->checksum()) reader->checksum()->abandon();
      }
      const bool ends = std::ranges::count(draft.delivery.pieces, Piece::Type::end, &Piece::type) > 0;
      return [this, ends, done = std::move(tasks),
              sealed = link_.seal(slot, draft.content_bytes, draft.delivery)]() -> Result<> {
        for (const Planned& planned : done) take_back(planned);
        vouched_ = vouched_ || ends;
        link_.send(sealed);
        return {};
      };
    });
    return true;
  }

  bool send_withdrawals() {
    if (withdrawals_.empty()) return false;
    Delivery delivery;
    for (; !withdrawals_.empty() && delivery.pieces.size() < kMostTasksInJob; withdrawals_.pop_back())
      delivery.pieces.push_back(withdrawals_.back());
    link_.send(link_.seal(link_.take_slot(), 0, delivery));
    return true;
  }

  void take_back(const Planned& planned) {
    const auto found = outgoing_.find(planned.reader->file());
    if (found == outgoing_.end() || found->second.reader != planned.reader) return;
    Outgoing& file = found->second;
    const Task& task = planned.task;
    if (!task.outcome) return withdraw(found->first, file, task.outcome.error());
    file.reader->take_back(task);
    if (task.pass == Task::Pass::first) {
      file.read_bytes += task.piece.size_bytes;
      done_.bytes += task.piece.size_bytes;
    }
    if (task.pass != Task::Pass::second && task.piece.type == Piece::Type::data)
      file.sent_bytes += task.piece.size_bytes;
    enqueue(found->first, file, true);
  }

  Result<> rest() {
    constexpr int kInputPatienceMs = 10;
    if (awaited_input_ < 0 || link_.is_sending() || crew_.busy())
      return link_.rest(crew_, std::chrono::milliseconds(100));
    pollfd input{awaited_input_, POLLIN, 0};
    poll(&input, 1, kInputPatienceMs);
    return {};
  }

  Uplink& link_;
  const Order& order_;
  bool alone_;  // one file is all there is
  std::size_t window_;
  ReadingTools tools_;
  Walker walker_;  // a job's while `walking_` is set
  std::optional<Census> census_;
  bool walking_ = false;
  bool walked_ = false;
  std::size_t walked_depth_ = 0;  // folders that cannot have their last word before more is offered
  std::uint64_t offered_ = 0;
  std::unordered_map<std::uint64_t, Outgoing> outgoing_;
  std::deque<std::uint64_t> queue_;  // files whose readers may have a task
  std::size_t files_at_once_ = std::max<std::size_t>(Crew::usual_size() / 2, 2);
  std::optional<Planned> held_over_;
  std::vector<Piece> withdrawals_;
  int awaited_input_ = -1;
  bool vouched_ = false;
  bool finished_ = false;
  Amount done_;
  Sent sent_;
  std::uint64_t failures_ = 0;
  std::optional<Error> last_failure_;
  Crew crew_{Crew::usual_size()};  // last, since its jobs use the rest
};

Failure broken_off(const Sender& sender, const Source& first, const Error& why) {
  if (sender.may_be_stored()) {
    return fail(Cause::failed,
                "outcome unknown: all was sent, but the server did not say that it stored it: " + why.text());
  }
  const std::string what =
      sender.is_alone() ? printable(first.label()) + " was not stored" : "not all was stored";
  const bool resumable = first.entry.kind != Kind::stream;
  return fail(why.cause, fmt::format("{}: {}{}", what, why.text(),
                                     resumable ? ". The same command sends what is missing" : ""));
}

}  // namespace

Result<Sent> send(const Target& target, const Order& order) {
  const std::size_t descriptors = claim_descriptors();
  VERBENA_ASSIGN(const std::vector<SourcePointer> roots, find_sources(order.paths, order.name));
  VERBENA_ASSIGN(Connection connection, connect(target));
  VERBENA_ASSIGN(const std::unique_ptr<Uplink> link, Uplink::open(connection, target, order.encrypt));
  Sender sender(*link, order, roots, target.timeout, descriptors);
  if (const Result<> ran = sender.run(); !ran) {
    connection.abort(ran.error().text());
    return broken_off(sender, *roots.front(), ran.error());
  }
  Sent sent = sender.sent();
  const Duration elapsed = link->traffic().elapsed;
  // All is on the server's disk, so a failure to part politely changes nothing.
  static_cast<void>(connection.close(transfer::after(kPatienceForParting)));
  VERBENA_TRY(sender.outcome());
  for (const SourcePointer& root : roots) sent.names.push_back(root->entry.name);
  sent.encrypted = order.encrypt;
  sent.traffic = link->traffic();
  sent.traffic.elapsed = elapsed;
  return sent;
}

}  // namespace verbena::probe::files
