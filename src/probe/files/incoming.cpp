#include "probe/files/incoming.hpp"

#include <fcntl.h>

#include <cerrno>

#include "probe/files/crew.hpp"
#include "probe/files/digest.hpp"

namespace verbena::probe::files {
namespace {

// syncfs also waits for what others wrote, which a few files are not worth.
constexpr std::size_t kLeastFilesForSyncfs = 8;

bool is_untouched(const struct stat& before, const struct stat& now) {
  return before.st_ino == now.st_ino && before.st_size == now.st_size &&
         before.st_mtim.tv_sec == now.st_mtim.tv_sec && before.st_mtim.tv_nsec == now.st_mtim.tv_nsec;
}

Result<> sync_content(int file) { return fsync(file) == 0 ? Result<>() : system_failure(); }

// Before Linux 5.8, syncfs reports no failed write. This does, and costs no flush.
Result<> check_written(int file) {
  return sync_file_range(file, 0, 0, SYNC_FILE_RANGE_WAIT_BEFORE) == 0 ? Result<>() : system_failure();
}

}  // namespace

IncomingFile::IncomingFile(Intake& intake, std::uint64_t number, Entry entry, std::shared_ptr<Folder> folder,
                           bool overwrite)
    : intake_(intake),
      number_(number),
      entry_(std::move(entry)),
      folder_(std::move(folder)),
      overwrite_(overwrite) {}

Answer IncomingFile::begin() {
  const std::lock_guard lock(mutex_);
  if (folder_->is_new()) return ask_for_content();
  const auto exists = [this] {
    return fstatat(folder_->file(), entry_.name.c_str(), &existing_facts_, AT_SYMLINK_NOFOLLOW) == 0;
  };
  if (!exists()) {
    if (errno != ENOENT) return conclude(Answer::Type::refused, system_failure().value().text());
    Answer request = ask_for_content();
    // The holder of its part may have finished it during the wait.
    if (part_ || !is_lasting() || !exists()) return request;
  }
  if (S_ISDIR(existing_facts_.st_mode)) return conclude(Answer::Type::refused, "a folder has that name");
  if (entry_.kind == Kind::stream && !overwrite_)
    return conclude(Answer::Type::refused, "it exists already; --overwrite replaces it");
  if (entry_.kind == Kind::stream || !S_ISREG(existing_facts_.st_mode) ||
      static_cast<std::uint64_t>(existing_facts_.st_size) != entry_.size_bytes)
    return on_difference();
  state_ = State::comparing;
  return {Answer::Type::compare, number_};
}

Answer IncomingFile::on_difference() {
  return overwrite_ ? ask_for_content() : conclude(Answer::Type::refused, name_is_taken().value().text());
}

Answer IncomingFile::ask_for_content() {
  state_ = State::receiving;
  coverage_ = {};
  size_bytes_.reset();
  existing_.reset();
  if (is_lasting() && !folder_->is_new()) part_ = Part::resume(intake_.owner, folder_, entry_);
  return {.type = Answer::Type::send, .file = number_, .size_bytes = part_ ? part_->inherited_bytes() : 0};
}

Answer IncomingFile::conclude(Answer::Type type, std::string why) {
  if (part_ && type != Answer::Type::stored) part_->discard();
  state_ = State::done;
  part_.reset();
  existing_.reset();
  return {.type = type, .file = number_, .why = std::move(why)};
}

Result<> IncomingFile::check_rules(const Piece& piece) const {
  const bool is_data = piece.type == Piece::Type::data;
  const bool is_end = piece.type == Piece::Type::end;
  if (piece.comparing != (state_ == State::comparing) || (piece.comparing && is_data) ||
      (is_end && size_bytes_))
    return broken_rule("a piece comes out of turn");
  const bool fits = entry_.kind == Kind::stream ? is_data || is_end
                    : is_end                    ? piece.offset == entry_.size_bytes
                                                : piece.offset + piece.size_bytes <= entry_.size_bytes;
  return fits ? Result<>() : broken_rule("a piece does not fit its file");
}

Result<IncomingFile::Outcome> IncomingFile::take(const Piece& piece, Bytes content) {
  Lock lock(mutex_);
  if (state_ == State::done) return Outcome();
  if (piece.type == Piece::Type::withdraw) return Outcome{conclude(Answer::Type::refused)};
  // The client had not yet heard that the file differs.
  if (piece.comparing && state_ == State::receiving) return Outcome();
  VERBENA_TRY(check_rules(piece));
  return piece.comparing ? compare(piece, lock) : receive(piece, content, lock);
}

Result<> IncomingFile::account_for(const Piece& piece) {
  if (piece.type == Piece::Type::end) {
    size_bytes_ = piece.offset;
  } else if (!coverage_.add({piece.offset, piece.offset + piece.size_bytes})) {
    return broken_rule("pieces overlap, or leave too many gaps");
  }
  return {};
}

Result<bool> IncomingFile::matches(int file, const Piece& piece) const {
  if (piece.type == Piece::Type::hole)
    return holds_only_zeros(file, {piece.offset, piece.offset + piece.size_bytes});
  if (piece.type != Piece::Type::check) return true;
  VERBENA_ASSIGN(const Bytes bytes, read_at(file, piece.offset, spare_buffer().first(piece.size_bytes)));
  return bytes.size() == piece.size_bytes &&
         digest_of(bytes, intake_.digest_seed + piece.offset) == piece.digest;
}

Result<IncomingFile::Outcome> IncomingFile::compare(const Piece& piece, Lock& lock) {
  if (!existing_) existing_ = std::make_shared<Fd>(open_regular(folder_->file(), entry_.name));
  const std::shared_ptr<Fd> existing = existing_;
  lock.unlock();
  const Result<bool> same = *existing ? matches(existing->get(), piece) : fail(Cause::failed, "");
  lock.lock();
  if (state_ != State::comparing) return Outcome();
  if (!same && !overwrite_)
    return Outcome{
        conclude(Answer::Type::refused, "it exists already, and cannot be read; --overwrite replaces it")};
  if (!same.value_or(false)) return Outcome{on_difference()};
  VERBENA_TRY(account_for(piece));
  return is_whole() ? Outcome{accept_existing()} : Outcome();
}

// A file with several names may have one outside the server's folder, so its mode and time are left alone.
Answer IncomingFile::accept_existing() {
  struct stat now{};
  if (fstat(existing_->get(), &now) != 0 || now.st_nlink == 0 || !is_untouched(existing_facts_, now))
    return on_difference();
  if (folder_->is_stamped(now, entry_)) return conclude(Answer::Type::same);
  if (now.st_nlink > 1) return overwrite_ ? ask_for_content() : conclude(Answer::Type::same);
  const Result<> stamped = folder_->stamp(existing_->get(), entry_);
  return stamped ? conclude(Answer::Type::same) : conclude(Answer::Type::refused, stamped.error().text());
}

Result<IncomingFile::Outcome> IncomingFile::receive(const Piece& piece, Bytes content, Lock& lock) {
  const auto refuse = [this](const Error& why) {
    return Outcome{conclude(Answer::Type::refused, why.text())};
  };
  if (!part_) {
    auto made = Part::create(intake_.owner, folder_, entry_, is_lasting());
    if (!made) return refuse(made.error());
    part_ = std::move(*made);
  }
  if (piece.type == Piece::Type::check) {
    const std::shared_ptr<Part> part = part_;
    lock.unlock();
    const bool same = matches(part->file(), piece).value_or(false);
    lock.lock();
    if (state_ == State::done) return Outcome();
    if (!same)
      return Outcome{Answer{Answer::Type::miss, number_, piece.offset, piece.size_bytes, piece.digest}};
  }
  VERBENA_TRY(account_for(piece));
  Result<> done;
  if (piece.type == Piece::Type::data) done = part_->write(piece.offset, content);
  if (piece.type == Piece::Type::hole) done = part_->clear({piece.offset, piece.offset + piece.size_bytes});
  if (done && is_whole()) done = part_->extend(*size_bytes_);
  if (!done) return refuse(done.error());
  if (!is_whole()) return Outcome();
  state_ = State::done;
  if (folder_->medium() == Medium::memory) return Outcome{publish({})};
  if (folder_->medium() != Medium::other && !is_lasting()) return Outcome{.awaits_batch = true};
  return Outcome{publish(sync_content(part_->file()))};
}

Answer IncomingFile::publish(const Result<>& synced) {
  const Result<bool> named = synced.and_then([this] { return part_->publish(entry_, overwrite_); });
  if (!named) return conclude(Answer::Type::refused, named.error().text());
  return conclude(*named ? Answer::Type::stored : Answer::Type::same);
}

std::vector<Answer> IncomingFile::store_batch(const std::vector<std::shared_ptr<IncomingFile>>& files) {
  std::map<dev_t, bool> synced;
  std::vector<Result<>> written;
  for (const auto& file : files) {
    const std::lock_guard lock(file->mutex_);
    const int part = file->part_->file();
    const auto [disk, is_first] = synced.emplace(file->folder_->device(), false);
    if (is_first && files.size() >= kLeastFilesForSyncfs) disk->second = syncfs(part) == 0;
    const bool is_on_disk = disk->second && file->folder_->medium() == Medium::local_disk;
    written.push_back(is_on_disk ? check_written(part) : sync_content(part));
  }
  // Only now, since each name would make the next fsync wait for the journal.
  std::vector<Answer> answers;
  for (const auto& file : files) {
    const std::lock_guard lock(file->mutex_);
    answers.push_back(file->publish(written[answers.size()]));
  }
  return answers;
}

}  // namespace verbena::probe::files
