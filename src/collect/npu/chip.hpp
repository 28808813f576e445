#pragma once

#include <atomic>
#include <chrono>
#include <memory>
#include <mutex>
#include <vector>

#include "collect/npu/hccn_output.hpp"
#include "collect/npu/smi_output.hpp"
#include "collect/npu/tools.hpp"
#include "collect/source.hpp"

namespace verbena::npu {

inline constexpr Duration kSamplePeriod = std::chrono::seconds(30);
inline constexpr Duration kSettingsPeriod = std::chrono::minutes(5);
inline constexpr Duration kBoardPeriod = std::chrono::hours(12);

// What a card's chips share. Whichever of them comes first reads the board.
class Card {
 public:
  explicit Card(unsigned id) : id_(id) {}

  void read_if_due(const Tools& tools, Duration timeout, MonoTime now);
  std::shared_ptr<const Board> board() const { return board_.get(); }

 private:
  unsigned id_;
  std::mutex reading_;
  SubprocessRunner runner_;
  MonoTime due_;
  Latest<Board> board_;
};

struct ChipReport {
  ChipReadings readings;
  std::optional<Error> failure;  // it hung, vanished or refused every call in the latest cycle
};

struct ChipPlace {
  Reading<PciFunction> pci;
  Reading<std::string> pcie_serial;
};

// One chip's calls and their schedule. The read_ functions run in the chip's lane, so one at a time.
class Chip {
 public:
  // With no card, no board is read.
  Chip(unsigned physical_id, std::shared_ptr<Card> card, CollectOptions options);

  // Takes a sample, then reads the settings and the board if they are due.
  Result<> read_cycle(const Tools& tools, Parts parts, MonoTime now);
  // Does the next cycle's calls now, and leaves read_cycle only its result to give.
  void read_ahead(const Tools& tools, Parts parts, MonoTime now);
  Result<> read_place(const Tools& tools, const ListedChip& listed);

  // From any thread.
  const std::string& name() const { return name_; }
  std::shared_ptr<const ChipReport> report() const { return report_.get(); }
  std::shared_ptr<const ChipPlace> place() const { return place_.get(); }
  std::shared_ptr<const Board> board() const { return card_ ? card_->board() : nullptr; }
  // Its link could not be read, in a way that suggests that the list of chips has changed.
  bool is_failing() const { return failing_; }
  bool is_reading_place() const { return reading_place_; }

 private:
  Reply ask(const Query& query, const Tools& tools, CallRun& run);
  void read_sample(const Tools& tools, Parts parts, CallRun& run);
  void read_settings(const Tools& tools, CallRun& run, MonoTime now);
  void read_boot_address();
  void publish(const CallRun& run);

  unsigned id_;
  std::string name_;
  std::shared_ptr<Card> card_;
  CollectOptions options_;
  SubprocessRunner runner_;
  ChipReadings readings_;
  std::vector<MonoTime> due_;  // for each query
  std::optional<Result<>> ahead_;
  bool hung_ = false;
  bool refuses_all_ = false;  // every call of the latest sample met the same complaint
  std::atomic<bool> failing_ = false;
  std::atomic<bool> reading_place_ = false;
  Latest<ChipReport> report_;
  Latest<ChipPlace> place_;
};

}  // namespace verbena::npu
