#include "probe/files/reader.hpp"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>

#include "probe/files/crew.hpp"
#include "probe/files/tar_watch.hpp"

namespace verbena::probe::files {
namespace {

using Type = Piece::Type;

constexpr std::uint64_t kMostSmallFileBytes = 256 * kKiB;
// Below this, reading a file again costs less than watching it.
constexpr std::uint64_t kLeastWatchedBytes = 8 * kMiB;
// Zeros for the checksum of a whole file take about a second for this much.
constexpr std::uint64_t kMostSummedHoleBytes = 16 * kGiB;

Result<Bytes> read_exactly(int file, std::uint64_t offset, std::span<std::byte> buffer) {
  VERBENA_ASSIGN(const Bytes bytes, read_at(file, offset, buffer));
  if (bytes.size() != buffer.size()) return source_changed();
  return bytes;
}

// Writes through a mapping leave a file's times as they were. But if two readings agree, that was its content
// between them. One task does both.
class SmallFileReader : public Reader {
 public:
  SmallFileReader(SourcePointer source, const Answer& answer, ReadingTools& tools)
      : Reader(std::move(source), answer, tools) {}

  Result<std::optional<Task>> plan() override {
    if (std::exchange(planned_, true)) return std::nullopt;
    return Task{piece(comparing_ ? Type::check : Type::data, 0, source_->entry.size_bytes)};
  }

  Result<> perform(Task& task, Draft& draft) override {
    const std::size_t size = task.piece.size_bytes;
    VERBENA_ASSIGN(const Fd file, source_->open());
    VERBENA_ASSIGN(const Bytes bytes, read_exactly(file.get(), source_->start, draft.room(size)));
    VERBENA_ASSIGN(const Bytes again,
                   read_at(file.get(), source_->start, spare_buffer().first(std::max<std::size_t>(size, 1))));
    if (transfer::text_of(bytes) != transfer::text_of(again)) return source_changed();
    VERBENA_TRY(source_->check_unchanged(file.get()));
    if (checksum_) checksum_->add(0, bytes);
    if (comparing_) task.piece.digest = digest(0, bytes);
    draft.add(task.piece);
    draft.add(piece(Type::end, size));
    return {};
  }

 private:
  bool planned_ = false;
};

// Reads blocks side by side. Unless nobody can have written to the file, it then reads the same ranges again.
class LargeFileReader : public Reader {
 public:
  LargeFileReader(SourcePointer source, const Answer& answer, ReadingTools& tools)
      : Reader(std::move(source), answer, tools), size_(source_->entry.size_bytes) {}

  Result<std::optional<Task>> plan() override {
    if (!opened_) VERBENA_TRY(open());
    if (!missed_.empty()) {
      Task task = std::move(missed_.front());
      missed_.pop_front();
      return task;
    }
    if (ended_) return std::nullopt;
    if (offset_ < size_) return next_range();
    if (open_tasks_ > 0) return std::nullopt;
    VERBENA_TRY(source_->check_unchanged(opened_.get()));
    if (pass_ == Task::Pass::first && !end_watch()) {
      pass_ = Task::Pass::second;
      offset_ = data_end_ = 0;
      return plan();
    }
    if (pass_ == Task::Pass::second && difference_ != Digest{}) return source_changed();
    ended_ = true;
    return Task{piece(Type::end, size_)};
  }

  Result<> perform(Task& task, Draft& draft) override {
    Piece& own = task.piece;
    const bool first = task.pass == Task::Pass::first;
    const std::uint64_t at = source_->start + own.offset;
    if (own.type == Type::hole && first) {
      if (checksum_) checksum_->add_zeros(own.offset, own.size_bytes);
    } else if (own.type == Type::hole) {
      VERBENA_ASSIGN(const bool empty, holds_only_zeros(opened_.get(), {at, at + own.size_bytes}));
      if (!empty) return source_changed();
    } else if (own.type != Type::end) {
      VERBENA_ASSIGN(const Bytes bytes, read_exactly(opened_.get(), at, draft.room(own.size_bytes)));
      const Digest found = digest(own.offset, bytes);
      if (task.pass == Task::Pass::missed && found != task.digest) return source_changed();
      task.digest = found;
      if (own.type == Type::check) own.digest = found;
      if (first && checksum_) checksum_->add(own.offset, bytes);
    }
    if (task.pass != Task::Pass::second) draft.add(own);
    return {};
  }

  void take_back(const Task& task) override {
    if (task.pass == Task::Pass::missed || task.piece.type == Type::end) return;
    --open_tasks_;
    for (std::size_t i = 0; i < difference_.size(); ++i) difference_[i] ^= task.digest[i];
  }

  Result<> resend(const Answer& miss) override {
    if (comparing_ || !miss.digest || miss.size_bytes > kBlockBytes || miss.offset > size_ ||
        miss.size_bytes > size_ - miss.offset)
      return Reader::resend(miss);
    missed_.push_back({piece(Type::data, miss.offset, miss.size_bytes), Task::Pass::missed, *miss.digest});
    return {};
  }

  void retire() override { end_watch(); }

 private:
  Result<> open() {
    VERBENA_ASSIGN(opened_, source_->open());
    posix_fadvise(opened_.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
    if (size_ >= kLeastWatchedBytes) watch_ = tools_.watch.begin(opened_.get());
    return source_->check_unchanged(opened_.get());
  }

  bool end_watch() {
    return tools_.watch.end_undisturbed(std::exchange(watch_, WriterWatch::kNoWatch), opened_.get());
  }

  // Reading can change what counts as a hole, so the second pass goes by what the first one found.
  Range next_data() {
    if (pass_ == Task::Pass::second) {
      const Range found = runs_.front();
      runs_.pop_front();
      return found;
    }
    if (source_->entry.disk_bytes == size_) return runs_.emplace_back(Range{offset_, size_});
    const std::uint64_t start = source_->start;
    const Range found = first_data(opened_.get(), {start + offset_, start + size_});
    return runs_.emplace_back(Range{found.begin - start, found.end - start});
  }

  Task next_range() {
    ++open_tasks_;
    if (offset_ == data_end_) {
      const Range data = next_data();
      const std::uint64_t hole = std::exchange(offset_, data.begin);
      data_end_ = data.end;
      if (hole < offset_) return {piece(Type::hole, hole, offset_ - hole), pass_};
    }
    const std::uint64_t size = std::min<std::uint64_t>(kBlockBytes, data_end_ - offset_);
    offset_ += size;
    return {piece(offset_ <= checked_bytes_ ? Type::check : Type::data, offset_ - size, size), pass_};
  }

  std::uint64_t size_;
  Fd opened_;
  int watch_ = WriterWatch::kNoWatch;
  Task::Pass pass_ = Task::Pass::first;
  std::uint64_t offset_ = 0;
  std::uint64_t data_end_ = 0;
  std::deque<Range> runs_;
  std::size_t open_tasks_ = 0;
  Digest difference_{};  // between the digests of the two passes
  bool ended_ = false;
  std::deque<Task> missed_;
};

// A pipe or a device, whose end is known only when it comes. A task starts only once it will not block.
class StreamReader : public Reader {
 public:
  StreamReader(SourcePointer source, const Answer& answer, ReadingTools& tools)
      : Reader(std::move(source), answer, tools), input_(source_->file.get()) {
    struct stat facts{};
    if (fstat(input_, &facts) == 0) mode_ = facts.st_mode;
    if (S_ISFIFO(mode_)) fcntl(input_, F_SETPIPE_SZ, static_cast<int>(kMessageBytes));
  }

  Result<std::optional<Task>> plan() override {
    if (reading_ || ended_) return std::nullopt;
    if (has_input()) {
      reading_ = true;
      return Task{piece(Type::data, total_, kBlockBytes)};
    }
    if (!dry_since_) dry_since_ = mono_now();
    if (mono_now() - *dry_since_ < tools_.timeout) return std::nullopt;
    return fail(Cause::timed_out, "timed out: nothing moved for " + format_duration(tools_.timeout));
  }

  Result<> perform(Task& task, Draft& draft) override {
    const auto room = draft.room(kBlockBytes);
    std::size_t size = 0;
    do {
      const ssize_t count = read(input_, room.data() + size, room.size() - size);
      if (count < 0 && errno != EINTR && errno != EAGAIN) return system_failure();
      ended_ = count == 0;
      size += std::max<ssize_t>(count, 0);
    } while (!ended_ && size < room.size() && has_input());
    if (checksum_) checksum_->add(total_, room.first(size));
    tar_.add(transfer::text_of(room.first(size)));
    total_ += size;
    if (ended_) VERBENA_TRY(check_whole());
    task.piece.size_bytes = size;
    draft.add(task.piece);
    if (ended_) draft.add(piece(Type::end, total_));
    return {};
  }

  void take_back(const Task&) override {
    reading_ = false;
    dry_since_.reset();
  }

  int awaited_input() const override { return reading_ || ended_ ? -1 : input_; }

 private:
  bool has_input() const {
    pollfd input{input_, POLLIN, 0};
    return poll(&input, 1, 0) > 0;
  }

  // The end of a pipe is no proof that its writer finished.
  Result<> check_whole() const {
    const std::string& name = source_->entry.name;
    const bool named_as_tar = name.find(".tar") != std::string::npos || name.ends_with(".tgz");
    // `split` names the parts of an archive NAME.tar.aa and so on.
    const bool is_whole_tar = total_ > 0 ? name.find(".tar.") == std::string::npos : named_as_tar;
    if (tar_.is_cut_short() && is_whole_tar && !S_ISREG(mode_))
      return fail(Cause::failed, "the tar archive is cut short");
    if (total_ == 0 && tools_.overwrite && S_ISFIFO(mode_))
      return fail(Cause::failed, "it gave nothing, so it replaces no file");
    return {};
  }

  int input_;
  mode_t mode_ = 0;
  bool reading_ = false;  // the members below are a task's while this is set
  bool ended_ = false;
  std::uint64_t total_ = 0;
  TarWatch tar_;
  std::optional<MonoTime> dry_since_;
};

}  // namespace

std::span<std::byte> Draft::room(std::size_t size_bytes) const {
  return message_buffer().subspan(content_bytes, size_bytes);
}

void Draft::add(const Piece& piece) {
  delivery.pieces.push_back(piece);
  if (piece.type == Type::data) content_bytes += piece.size_bytes;
}

std::size_t Task::cost() const {
  return 2 * kMostPieceBytes + (piece.type == Type::hole ? 0 : piece.size_bytes);
}

Reader::Reader(SourcePointer source, const Answer& answer, ReadingTools& tools)
    : source_(std::move(source)),
      tools_(tools),
      file_(answer.file),
      comparing_(answer.type == Answer::Type::compare),
      checked_bytes_(comparing_ ? UINT64_MAX : answer.size_bytes) {
  const Entry& entry = source_->entry;
  if (tools.wants_checksum && entry.size_bytes - entry.disk_bytes <= kMostSummedHoleBytes)
    checksum_ = std::make_unique<FileChecksum>();
}

Piece Reader::piece(Piece::Type type, std::uint64_t offset, std::uint64_t size_bytes) const {
  return {type, file_, comparing_, offset, size_bytes};
}

std::shared_ptr<Reader> Reader::make(SourcePointer source, const Answer& answer, ReadingTools& tools) {
  const Entry& entry = source->entry;
  if (entry.kind == Kind::stream) return std::make_shared<StreamReader>(std::move(source), answer, tools);
  if (entry.size_bytes <= kMostSmallFileBytes && entry.size_bytes - entry.disk_bytes < 4 * kKiB)
    return std::make_shared<SmallFileReader>(std::move(source), answer, tools);
  return std::make_shared<LargeFileReader>(std::move(source), answer, tools);
}

}  // namespace verbena::probe::files
