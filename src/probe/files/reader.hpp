#pragma once

#include <deque>

#include "probe/files/digest.hpp"
#include "probe/files/source.hpp"
#include "probe/files/writer_watch.hpp"

namespace verbena::probe::files {

// A delivery that a thread is putting together in its message_buffer().
struct Draft {
  Delivery delivery;
  std::size_t content_bytes = 0;

  std::span<std::byte> room(std::size_t size_bytes) const;
  // The bytes of a data piece must be in room() already.
  void add(const Piece& piece);
};

// One step in the reading of a file.
struct Task {
  Piece piece;
  enum class Pass : std::uint8_t { first, second, missed } pass = Pass::first;
  Digest digest{};
  Result<> outcome;

  // What it takes of one job: room in a message, or as much reading.
  std::size_t cost() const;
};

struct ReadingTools {
  std::uint64_t digest_seed = 0;
  Duration timeout{};
  bool overwrite = false;
  bool wants_checksum = false;
  WriterWatch watch;
};

// Turns a file into pieces, in the way that one answer of the server asks. The driving thread plans tasks and
// takes them back, and any thread performs them in between. The piece that ends a file comes only if all
// that was read is its content at one moment.
class Reader {
 public:
  static std::shared_ptr<Reader> make(SourcePointer source, const Answer& answer, ReadingTools& tools);
  Reader(const Reader&) = delete;
  Reader& operator=(const Reader&) = delete;
  virtual ~Reader() = default;

  // The next task, if there is one now. It may come only after earlier ones are taken back.
  virtual Result<std::optional<Task>> plan() = 0;
  virtual Result<> perform(Task& task, Draft& draft) = 0;
  virtual void take_back(const Task&) {}
  virtual Result<> resend(const Answer&) { return broken_rule("a miss answers no check"); }
  // It will be asked for no more tasks.
  virtual void retire() {}
  // The descriptor that has nothing to read yet, or -1.
  virtual int awaited_input() const { return -1; }

  std::uint64_t file() const { return file_; }
  FileChecksum* checksum() const { return checksum_.get(); }

 protected:
  Reader(SourcePointer source, const Answer& answer, ReadingTools& tools);
  Piece piece(Piece::Type type, std::uint64_t offset, std::uint64_t size_bytes = 0) const;
  Digest digest(std::uint64_t offset, Bytes bytes) const {
    return digest_of(bytes, tools_.digest_seed + offset);
  }

  SourcePointer source_;
  ReadingTools& tools_;
  std::uint64_t file_;
  bool comparing_;
  std::uint64_t checked_bytes_;  // how much of the file's start the server may have
  std::unique_ptr<FileChecksum> checksum_;
};

}  // namespace verbena::probe::files
