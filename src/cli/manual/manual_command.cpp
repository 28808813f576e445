#include <vector>

#include "cli/manual/manual.hpp"
#include "cli/output.hpp"

namespace verbena {
namespace {

Result<int> print_manual(const Arguments& arguments) {
  std::vector<Command> commands = all_commands();
  std::erase_if(commands, [](const Command& command) { return command.hidden; });
  print_result(arguments.text("--format") == "bash" ? bash_completion(commands) : man_page(commands));
  return kExitOk;
}

}  // namespace

Command manual_command() {
  return {.name = "manual",
          .summary = "Print the man page or the bash completion script",
          .options = {{"--format", "FORMAT", "What to print; the default is man", {"man", "bash"}}},
          .examples = {{"verbena manual | man -l -", "Read the man page without installing it"},
                       {"source <(verbena manual --format bash)", "Complete commands in this shell"}},
          .run = print_manual,
          .hidden = true};
}

}  // namespace verbena
