#include "collect/npu/smi_output.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "collect/devices/sysfs_values.hpp"

namespace verbena::npu {
namespace {

// The driver allows 64 chips; these bound what a broken tool can make us start.
constexpr unsigned kPhysicalIds = 64;
constexpr std::size_t kMostListedChips = 256;
constexpr std::size_t kMostPidsOfAChip = 64;

using Words = std::vector<std::string_view>;

std::optional<unsigned> id_at(const Words& words, std::size_t position) {
  const auto id = position < words.size() ? parse_uint(words[position]) : std::nullopt;
  if (!id || *id > 0xFFFFFFFF) return std::nullopt;
  return static_cast<unsigned>(*id);
}

// As sysfs names it, so that it is safe in a path.
std::optional<std::string> sysfs_pci_address(std::string_view text) {
  std::string address = to_lower(trim(text));
  if (!sysfs::is_pci_address(address)) return std::nullopt;
  return address;
}

// "910B4", "Ascend910" and "Ascend 910B4" all occur.
std::string model_from(const Words& words, std::size_t first) {
  std::string model = "Ascend";
  for (std::size_t i = first; i < words.size(); ++i) {
    const std::string_view word = words[i].substr(words[i].starts_with("Ascend") ? 6 : 0, 32);
    if (!word.empty() && i < first + 3) model += " " + printable(word);
  }
  return model;
}

ListedChip* find_listed(Listing& listing, unsigned card, unsigned index) {
  const auto found = std::ranges::find_if(
      listing.chips, [&](const ListedChip& chip) { return chip.card == card && chip.index == index; });
  return found == listing.chips.end() ? nullptr : &*found;
}

void add_listed(Listing& listing, ListedChip chip) {
  if (listing.chips.size() < kMostListedChips && find_listed(listing, chip.card, chip.index) == nullptr) {
    listing.chips.push_back(std::move(chip));
  }
}

bool may_have_port(const ListedChip& chip) {
  const bool named = chip.model && chip.model->find_first_of("0123456789") != std::string::npos;
  return named ? chip.model->find("910") != std::string::npos : !chip.inference_layout;
}

// Each chip takes two rows. The table of processes, where there is one, comes after the last.
class TableReader {
 public:
  void take(std::string_view line) {
    const Words cells = split(line, '|');
    if (cells.size() < 5 || !cells[0].empty()) return;
    const Words left = split_words(cells[1]);
    const std::string_view middle = trim(cells[2]);
    if (middle == "Bus-Id") {
      header_seen_ = true;
      second_column_ = left.size() > 1 ? left[1] : "";
    } else if (middle == "Process id") {
      in_processes_ = true;
    } else if (header_seen_ && id_at(left, 0)) {
      take_row(left, middle);
    }
  }

  // Without the table of processes, as from older tools, nothing shows that the last chip was the last.
  Listing finish(const Reply& reply) && {
    if (!header_seen_ || pending_ || !in_processes_)
      listing_.doubt = reply.why_missing("whole table of chips");
    return std::move(listing_);
  }

 private:
  void take_row(const Words& left, std::string_view middle) {
    if (in_processes_) return take_process(left, middle);
    // A chip's second row has only numbers on the left, but so has the first of a chip named "310".
    const bool second = pending_ && (left.size() == 1 || id_at(left, 1));
    if (second) return take_second_row(left, middle);
    pending_ = {
        .card = *id_at(left, 0), .model = model_from(left, 1), .health = printable(middle.substr(0, 32))};
  }

  void take_second_row(const Words& left, std::string_view bus_id) {
    pending_->index = *id_at(left, 0);
    // The "Device" of the inference chips' table is a logic id.
    pending_->inference_layout = second_column_ == "Device";
    if (second_column_ == "Phy-ID") pending_->stated_physical_id = id_at(left, 1);
    if (auto address = sysfs_pci_address(bus_id)) pending_->pci_address = std::move(*address);
    add_listed(listing_, *std::exchange(pending_, std::nullopt));
  }

  void take_process(const Words& left, std::string_view pid_text) {
    ListedChip* chip = find_listed(listing_, *id_at(left, 0), id_at(left, 1).value_or(0));
    const auto pid = id_at({pid_text}, 0);
    if (chip != nullptr && pid && chip->pids.size() < kMostPidsOfAChip) chip->pids.push_back(*pid);
  }

  Listing listing_;
  std::optional<ListedChip> pending_;
  std::string_view second_column_;
  bool header_seen_ = false;
  bool in_processes_ = false;
};

// The heading's names have spaces in them, so they are told apart by their ends.
struct MapColumns {
  std::optional<std::size_t> index;
  std::optional<std::size_t> physical_id;
  std::optional<std::size_t> name;
};

MapColumns read_map_heading(const Words& words) {
  MapColumns columns;
  std::size_t column = 0;
  for (std::size_t i = 1; i < words.size(); ++i) {
    if (words[i] == "ID" && words[i - 1] == "Chip") columns.index = column;
    if (words[i] == "Phy-ID") columns.physical_id = column;
    if (words[i] == "Name") columns.name = column;
    if (words[i].ends_with("ID") || words[i] == "Name") ++column;
  }
  return columns.index && columns.name ? columns : MapColumns{};
}

Reading<std::string> board_text(const Reply& reply, std::string_view key) {
  if (reply.find(key) == nullptr && reply.find("npu id") != nullptr && reply.finished()) {
    return Error{Cause::unsupported, fmt::format("npu-smi shows no {}", key)};
  }
  const auto text = reply.text(key);
  if (text.is("NA") || text.is("")) return reply.why_unreadable(key);
  return text.map(printable);
}

}  // namespace

void Listing::merge(const Listing& other) {
  for (const ListedChip& more : other.chips) {
    ListedChip* chip = find_listed(*this, more.card, more.index);
    if (chip == nullptr) {
      add_listed(*this, more);
      continue;
    }
    if (more.stated_physical_id) chip->stated_physical_id = more.stated_physical_id;
    chip->inference_layout |= more.inference_layout;
    if (more.model) chip->model = more.model;
    if (more.pci_address) chip->pci_address = more.pci_address;
    if (more.health) chip->health = more.health;
    if (!more.pids.empty()) chip->pids = more.pids;
  }
  if (!other.doubt) doubt.reset();
}

std::optional<unsigned> Listing::port_id(const ListedChip& chip) const {
  if (!may_have_port(chip)) return std::nullopt;
  // A 910C is named plain "910", and a cut listing may show only one of its two chips. The table, which
  // gives the health, would have had a column of physical ids for it.
  const bool may_be_paired = chip.model.is("Ascend 910") && !chip.health;
  const bool alone = chip.index == 0 && std::ranges::count(chips, chip.card, &ListedChip::card) == 1;
  if (!chip.stated_physical_id && (!alone || may_be_paired)) return std::nullopt;
  const unsigned id = chip.stated_physical_id.value_or(chip.card);
  return id < kPhysicalIds ? std::optional(id) : std::nullopt;
}

std::optional<Error> Listing::unidentified() const {
  for (const ListedChip& chip : chips) {
    if (may_have_port(chip) && !port_id(chip)) {
      return Error{Cause::malformed,
                   fmt::format("npu-smi gives no physical id for chip {} of card {}", chip.index, chip.card)};
    }
  }
  return std::nullopt;
}

Listing parse_chip_table(const Reply& reply) {
  TableReader reader;
  for (const std::string_view line : reply.lines()) reader.take(trim(line));
  return std::move(reader).finish(reply);
}

Listing parse_chip_map(const Reply& reply) {
  Listing listing;
  MapColumns columns;
  for (const std::string_view line : reply.lines()) {
    const Words words = split_words(line);
    if (trim(line).starts_with("NPU ID")) columns = read_map_heading(words);
    if (!columns.name || *columns.name >= words.size() || words[*columns.name] == "Mcu") continue;
    const auto card = id_at(words, 0);
    const auto index = id_at(words, *columns.index);
    if (!card || !index) continue;
    add_listed(listing, {.card = *card,
                         .index = *index,
                         .stated_physical_id = id_at(words, columns.physical_id.value_or(words.size())),
                         .model = model_from(words, *columns.name)});
  }
  if (!reply.finished() || listing.chips.empty()) listing.doubt = reply.why_missing("list of chips");
  return listing;
}

Listing parse_card_list(const Reply& reply) {
  Listing listing;
  std::optional<unsigned> card;
  std::uint64_t cards = 0;
  for (const std::string_view line : reply.lines()) {
    const Words parts = split(line, ':');
    if (trim(parts[0]) == "NPU ID") card = id_at(parts, 1);
    if (trim(parts[0]) != "Chip Count" || !card) continue;
    const unsigned chips = std::min(id_at(parts, 1).value_or(0), kPhysicalIds);
    for (unsigned index = 0; index < chips; ++index) add_listed(listing, {.card = *card, .index = index});
    card.reset();
    ++cards;
  }
  if (!reply.number("total count").is(cards)) listing.doubt = reply.why_missing("whole list of cards");
  return listing;
}

Board parse_board(const Reply& reply) {
  Board board{.firmware = board_text(reply, "firmware version"),
              .serial = board_text(reply, "serial number"),
              .driver_version = board_text(reply, "software version"),
              .product = board_text(reply, "product name"),
              .board_id = board_text(reply, "board id"),
              .pcb_revision = board_text(reply, "pcb id"),
              .pci_address = board_text(reply, "pcie bus info")};
  if (board.pci_address) {
    auto address = sysfs_pci_address(*board.pci_address);
    board.pci_address = address ? Reading<std::string>(*address) : reply.why_unreadable("pcie bus info");
  }
  return board;
}

}  // namespace verbena::npu
