#pragma once

#include "probe/files/coverage.hpp"
#include "probe/files/part.hpp"

namespace verbena::probe::files {

// What the files of one send have in common.
struct Intake {
  PartOwner owner;
  std::uint64_t digest_seed = 0;
};

// One file at the server, from its offer to the last word on it. Its pieces come in any order, on any thread.
class IncomingFile {
 public:
  struct Outcome {
    std::optional<Answer> answer;
    bool awaits_batch = false;  // it is whole: pass it to store_batch()
  };

  IncomingFile(Intake& intake, std::uint64_t number, Entry entry, std::shared_ptr<Folder> folder,
               bool overwrite);

  // The first answer.
  Answer begin();
  // Fails only for a piece that breaks a rule.
  Result<Outcome> take(const Piece& piece, Bytes content);
  // Small files reach a local disk together, since a sync for each would take longer than all the rest.
  static std::vector<Answer> store_batch(const std::vector<std::shared_ptr<IncomingFile>>& files);
  // After the last word.
  std::uint64_t size_bytes() const { return size_bytes_.value_or(0); }

 private:
  enum class State : std::uint8_t { comparing, receiving, done };
  using Lock = std::unique_lock<std::mutex>;

  Result<> check_rules(const Piece& piece) const;
  Result<Outcome> compare(const Piece& piece, Lock& lock);
  Result<Outcome> receive(const Piece& piece, Bytes content, Lock& lock);
  Result<bool> matches(int file, const Piece& piece) const;
  Result<> account_for(const Piece& piece);
  bool is_whole() const { return size_bytes_ && coverage_.is_exactly(*size_bytes_); }
  bool is_lasting() const { return entry_.size_bytes > kBlockBytes; }

  Answer ask_for_content();
  Answer on_difference();
  Answer accept_existing();
  Answer publish(const Result<>& synced);
  Answer conclude(Answer::Type type, std::string why = {});

  Intake& intake_;
  std::uint64_t number_;
  Entry entry_;
  std::shared_ptr<Folder> folder_;
  bool overwrite_;

  std::mutex mutex_;
  State state_ = State::receiving;
  Coverage coverage_;
  std::optional<std::uint64_t> size_bytes_;  // once its end has come
  struct stat existing_facts_{};
  std::shared_ptr<Fd> existing_;
  std::shared_ptr<Part> part_;
};

}  // namespace verbena::probe::files
