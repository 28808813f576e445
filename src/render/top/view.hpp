#pragma once

#include <cstdint>

#include "render/top/screen.hpp"

namespace verbena::top {

enum class Page : std::uint8_t { main, alarms, help };
enum class Pane : std::uint8_t { owners, ports };

enum class Action : std::uint8_t {
  none,
  quit,
  back,
  help,
  alarms,
  next_sort,
  previous_sort,
  reverse,
  by_job,
  virtual_functions,
  freeze,
  other_pane,
  up,
  down,
  page_up,
  page_down,
  home,
  end,
};

// The action of a key that types a character.
Action action_of(int character);

// What the user has chosen to look at.
struct View {
  std::size_t columns = 80;
  std::size_t rows = 24;
  Glyphs glyphs = Glyphs::unicode;
  Page page = Page::main;
  Pane focus = Pane::owners;
  OwnerColumn sort = OwnerColumn::qp;
  bool reversed = false;
  bool by_job = false;
  bool virtual_functions = false;
  bool frozen = false;
  // The first item shown in each list. Drawing brings them back into range.
  std::size_t first_port = 0;
  std::size_t first_owner = 0;
  std::size_t first_page_line = 0;

  void apply(Action action);
};

}  // namespace verbena::top
