#include "cli/help.hpp"

#include <fmt/core.h>

#include "base/text.hpp"
#include "render/top/line.hpp"

namespace verbena {
namespace {

constexpr std::size_t kHelpWidth = 80;
constexpr std::size_t kHelpColumn = 26;

// The caller has indented the first line.
std::string wrapped(std::string_view text, std::size_t indent) {
  std::string lines;
  for (const top::Line& line : top::wrap(std::string(text), indent, kHelpWidth)) lines += line.text() + "\n";
  return lines.empty() ? "\n" : lines.substr(indent);
}

std::string help_row(const std::string& term, std::string_view meaning, std::size_t column) {
  const bool fits = term.size() + 4 <= column;
  return "  " + term + (fits ? std::string(column - term.size() - 2, ' ') : "\n" + std::string(column, ' ')) +
         wrapped(meaning, column);
}

std::string option_row(const Option& option) {
  std::string term = option.short_name.empty() ? option.name : option.short_name + ", " + option.name;
  if (!option.value.empty() && !option.is_positional()) term += " " + option.value;
  return help_row(term, option.help + (option.choices.empty() ? "" : " (" + join(option.choices, ", ") + ")"),
                  kHelpColumn);
}

std::string example_rows(const std::vector<Example>& examples) {
  std::string text = "\nExamples:\n";
  for (const Example& example : examples)
    text += "  " + example.command + "\n      " + wrapped(example.purpose, 6);
  return text;
}

}  // namespace

std::string usage_line(const Command& command) {
  std::string line = "verbena " + command.name + " [OPTIONS]";
  for (const Option& option : command.options) {
    if (option.is_positional()) {
      const std::string name =
          (option.after_dashes ? "-- " : "") + option.name + (option.repeatable ? "..." : "");
      line += option.required ? " " + name : " [" + name + "]";
    } else if (option.required) {
      line += " " + (option.short_name.empty() ? option.name : option.short_name) + " " + option.value;
    }
  }
  return line;
}

std::string command_help(const Command& command) {
  std::string text = fmt::format("Usage: {}\n\n{}", usage_line(command), wrapped(command.summary, 0));
  if (!command.description.empty()) text += "\n";
  for (const std::string_view paragraph : split_lines(command.description)) text += wrapped(paragraph, 0);
  text += "\nOptions:\n";
  for (const Option& option : command.options) text += option_row(option);
  text += help_row("-h, --help", "Show this help", kHelpColumn);
  return command.examples.empty() ? text : text + example_rows(command.examples);
}

std::string program_help(const std::vector<Command>& commands) {
  std::string text =
      "Usage: verbena [COMMAND] [OPTIONS]\n\n"
      "Shows a Linux node's RDMA: its state, who holds its resources, whether it is\n"
      "ready for a job and how much it can lend. The default command is status.\n\nCommands:\n";
  for (const Command& command : commands) {
    if (!command.hidden) text += help_row(command.name, command.summary, 13);
  }
  text += example_rows({{"verbena", "Show every RDMA port, with its state and traffic"},
                        {"verbena res", "Show who holds queue pairs and memory regions"},
                        {"verbena COMMAND --help", "Show a command's options and examples"},
                        {"verbena --version", "Show the version"}});
  return text + "\n" +
         wrapped(
             "Exit status: 0 fine; 1 a check or an operation failed; 2 wrong usage or unusable input; 3 a "
             "required check could not be decided.",
             0);
}

}  // namespace verbena
