#include "render/top/view.hpp"

#include <algorithm>

namespace verbena::top {
namespace {

void turn_to(View& view, Page page) {
  view.page = view.page == page ? Page::main : page;
  view.first_page_line = 0;
}

void step_sort(View& view, std::size_t steps) {
  view.sort = static_cast<OwnerColumn>((static_cast<std::size_t>(view.sort) + steps) % kOwnerColumnCount);
  view.first_owner = 0;
}

std::size_t& scroll_position(View& view) {
  if (view.page != Page::main) return view.first_page_line;
  return view.focus == Pane::ports ? view.first_port : view.first_owner;
}

}  // namespace

Action action_of(int character) {
  switch (character) {
    case 'q': return Action::quit;
    case '\x1b': return Action::back;
    case '?':
    case 'h': return Action::help;
    case 'a': return Action::alarms;
    case 's':
    case '>': return Action::next_sort;
    case '<': return Action::previous_sort;
    case 'r': return Action::reverse;
    case 'g': return Action::by_job;
    case 'v': return Action::virtual_functions;
    case ' ': return Action::freeze;
    case '\t': return Action::other_pane;
    case 'k': return Action::up;
    case 'j': return Action::down;
    default: return Action::none;
  }
}

void View::apply(Action action) {
  std::size_t& position = scroll_position(*this);
  // No more than a pane shows, so that paging skips nothing.
  const std::size_t stride = std::max<std::size_t>(rows / 6, 1);
  switch (action) {
    case Action::none:
    case Action::quit: break;
    case Action::back: page = Page::main; break;
    case Action::help: turn_to(*this, Page::help); break;
    case Action::alarms: turn_to(*this, Page::alarms); break;
    case Action::next_sort: step_sort(*this, 1); break;
    case Action::previous_sort: step_sort(*this, kOwnerColumnCount - 1); break;
    case Action::reverse: reversed = !reversed; break;
    case Action::by_job: by_job = !by_job; break;
    case Action::virtual_functions: virtual_functions = !virtual_functions; break;
    case Action::freeze: frozen = !frozen; break;
    case Action::other_pane: focus = focus == Pane::ports ? Pane::owners : Pane::ports; break;
    case Action::up: position -= std::min<std::size_t>(position, 1); break;
    case Action::down: ++position; break;
    case Action::page_up: position -= std::min(position, stride); break;
    case Action::page_down: position += stride; break;
    case Action::home: position = 0; break;
    case Action::end: position = SIZE_MAX / 2; break;
  }
}

}  // namespace verbena::top
