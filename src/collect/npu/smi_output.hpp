#pragma once

#include <optional>
#include <string>
#include <vector>

#include "collect/npu/reply.hpp"

namespace verbena::npu {

// A chip as npu-smi lists it. npu-smi addresses it by card and index, hccn_tool by physical id.
struct ListedChip {
  unsigned card = 0;
  unsigned index = 0;  // on its card
  std::optional<unsigned> stated_physical_id;
  bool inference_layout = false;  // listed as only the inference chips are
  Reading<std::string> model;     // Ascend 910B4
  Reading<std::string> pci_address;
  Reading<std::string> health;
  std::vector<unsigned> pids;
};

struct Listing {
  std::vector<ListedChip> chips;
  // Why chips may be missing.
  std::optional<Error> doubt;

  // Adds what another call said. One whole listing removes the doubt.
  void merge(const Listing& other);
  // None for a chip that has no RoCE port, or whose id no call has told.
  std::optional<unsigned> port_id(const ListedChip& chip) const;
  // Chips that may have a port, but lack an id.
  std::optional<Error> unidentified() const;
};

Listing parse_chip_table(const Reply& reply);  // npu-smi info
Listing parse_chip_map(const Reply& reply);    // npu-smi info -m
Listing parse_card_list(const Reply& reply);   // npu-smi info -l

// npu-smi info -t board
struct Board {
  Reading<std::string> firmware;
  Reading<std::string> serial;
  Reading<std::string> driver_version;
  Reading<std::string> product;
  Reading<std::string> board_id;
  Reading<std::string> pcb_revision;
  Reading<std::string> pci_address;  // of the chip that -c names, or else of the first
};

Board parse_board(const Reply& reply);

}  // namespace verbena::npu
