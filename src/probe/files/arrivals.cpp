#include "probe/files/arrivals.hpp"

#include <fmt/core.h>

namespace verbena::probe::files {
namespace {

Answer last_word(std::uint64_t number, const Result<bool>& changed) {
  if (!changed) return {.type = Answer::Type::refused, .file = number, .why = changed.error().text()};
  return {*changed ? Answer::Type::stored : Answer::Type::same, number};
}

}  // namespace

Result<> Arrivals::offer(Offers offers) {
  std::vector<Answer> answers;
  for (Entry& entry : offers.entries) VERBENA_TRY(offer_one(std::move(entry), offers.overwrite, answers));
  settle(std::move(answers));
  if (!offers.last) return {};
  leave_down_to(0);
  const std::lock_guard lock(mutex_);
  all_offered_ = true;
  return {};
}

Result<> Arrivals::offer_one(Entry entry, bool overwrite, std::vector<Answer>& answers) {
  if (entry.depth > path_.size()) return broken_rule("an entry is in no folder");
  leave_down_to(entry.depth);
  const auto open = std::make_shared<Open>();
  open->entry = std::move(entry);
  open->number = offered_;
  if (!path_.empty()) open->parent = path_.back();
  const std::shared_ptr<Folder>& home = open->parent ? open->parent->folder : top_;
  const Kind kind = open->entry.kind;
  if (kind == Kind::folder) {
    open->waits = 1;
    path_.push_back(open);
    if (home) {
      auto entered = home->enter(open->entry, overwrite);
      open->folder = entered.value_or(nullptr);
      if (!entered) open->refusal = entered.error().text();
    }
  } else if (!home) {
    answers.push_back({Answer::Type::refused, open->number});
  } else if (kind == Kind::link) {
    answers.push_back(last_word(open->number, home->add_link(open->entry, overwrite)));
  } else {
    open->file = std::make_shared<IncomingFile>(intake_, open->number, open->entry, home, overwrite);
    answers.push_back(open->file->begin());
  }
  const std::lock_guard lock(mutex_);
  if (all_offered_ || open_.size() > window_ + kMostDepth) return broken_rule("too many entries are offered");
  if (open->parent) ++open->parent->waits;
  if (open->folder && open->folder->medium() == Medium::local_disk)
    disks_.emplace(open->folder->device(), open->folder);
  open_.emplace(offered_++, open);
  return {};
}

void Arrivals::leave_down_to(std::size_t depth) {
  if (path_.size() <= depth) return;
  Finished finished;
  for (const std::lock_guard lock(mutex_); path_.size() > depth; path_.pop_back()) {
    if (--path_.back()->waits == 0) finished.push_back(path_.back());
  }
  leave(std::move(finished));
}

Result<> Arrivals::take(const Unpacked& message) {
  std::vector<Answer> answers;
  Bytes rest = message.content;
  std::shared_ptr<IncomingFile> file;
  std::optional<std::uint64_t> number;
  for (const Piece& piece : message.delivery.pieces) {
    const Bytes content = rest.first(piece.type == Piece::Type::data ? piece.size_bytes : 0);
    rest = rest.subspan(content.size());
    if (std::exchange(number, piece.file) != piece.file) {
      const std::lock_guard lock(mutex_);
      const auto found = open_.find(piece.file);
      file = found == open_.end() ? nullptr : found->second->file;
      if (piece.file >= offered_ || (found != open_.end() && !file))
        return broken_rule("a piece is of no file");
    }
    // The client had not yet heard the last word on it.
    if (!file) continue;
    VERBENA_ASSIGN(IncomingFile::Outcome outcome, file->take(piece, content));
    if (outcome.answer) answers.push_back(std::move(*outcome.answer));
    if (!outcome.awaits_batch) continue;
    const std::lock_guard lock(mutex_);
    batch_.push_back(file);
  }
  settle(std::move(answers));
  return {};
}

bool Arrivals::has_batch() {
  const std::lock_guard lock(mutex_);
  return !batch_.empty();
}

void Arrivals::store_batch() {
  std::unique_lock lock(mutex_);
  const auto files = std::exchange(batch_, {});
  lock.unlock();
  settle(IncomingFile::store_batch(files));
}

// Threads overtake each other, so an answer may come after the last word on its file.
void Arrivals::settle(std::vector<Answer> answers) {
  if (answers.empty()) return;
  Finished finished;
  {
    const std::lock_guard lock(mutex_);
    for (Answer& answer : answers) {
      if (!open_.contains(answer.file)) continue;
      if (answer.is_final()) close(answer, finished);
      news_.answers.push_back(std::move(answer));
    }
  }
  leave(std::move(finished));
}

void Arrivals::close(const Answer& answer, Finished& finished) {
  const std::shared_ptr<Open> open = std::move(open_.extract(answer.file).mapped());
  const bool refused = answer.type == Answer::Type::refused;
  open->refusals += refused ? 1 : 0;
  if (open->file && !refused) {
    open->files = 1;
    open->bytes = open->file->size_bytes();
  }
  if (const auto& parent = open->parent) {
    parent->files += open->files;
    parent->bytes += open->bytes;
    parent->refusals += open->refusals;
    if (--parent->waits == 0) finished.push_back(parent);
    if (answer.why.empty() || !parent->folder) return;
    news_.log.push_back(
        fmt::format("did not store {}: {}", parent->folder->path_of(open->entry.name), answer.why));
  } else if (refused) {
    news_.log.push_back(fmt::format("did not store {}: {}", open->entry.name,
                                    answer.why.empty() ? "the client withdrew it" : answer.why));
  } else {
    const std::string files = open->folder ? fmt::format("{} files, ", open->files) : "";
    const std::string rest =
        open->refusals > 0 ? fmt::format(", without {} of its entries", open->refusals) : "";
    news_.log.push_back(
        fmt::format("stored {} ({}{}){}", open->entry.name, files, format_bytes(open->bytes), rest));
  }
}

// A folder's last word may finish its parent.
void Arrivals::leave(Finished finished) {
  while (!finished.empty()) {
    const std::shared_ptr<Open> open = std::move(finished.back());
    finished.pop_back();
    Answer answer{.type = Answer::Type::refused, .file = open->number, .why = open->refusal};
    if (open->folder)
      answer = last_word(open->number, open->folder->leave(open->entry).map([] { return true; }));
    const std::lock_guard lock(mutex_);
    close(answer, finished);
    news_.answers.push_back(std::move(answer));
  }
}

bool Arrivals::is_complete() {
  const std::lock_guard lock(mutex_);
  return all_offered_ && open_.empty();
}

Result<> Arrivals::sync_names() {
  for (const auto& [device, folder] : disks_) {
    if (syncfs(folder->file()) != 0) return fail_errno("syncing the server's disk");
  }
  return sync_folder(top_->file()).map_error([](const Error& why) {
    return why.within("syncing the folder");
  });
}

Arrivals::News Arrivals::take_news() {
  const std::lock_guard lock(mutex_);
  return std::exchange(news_, {});
}

}  // namespace verbena::probe::files
