#include <fmt/core.h>

#include "base/text.hpp"
#include "base/version.hpp"
#include "cli/help.hpp"
#include "cli/manual/manual.hpp"

namespace verbena {
namespace {

constexpr std::string_view kManOpening = R"(.nh
.ad l
.SH NAME
verbena \- status, resource owners, preflight, headroom and transfers for RDMA nodes
.SH SYNOPSIS
.B verbena
.RI [ COMMAND "] [" OPTIONS ]
.SH DESCRIPTION
.B verbena
shows a Linux node's RDMA: its state, who holds its resources, whether it is ready for a job and how much
it can lend.
It never resets a counter, loads a module or changes a device.
What it cannot read is shown as unknown.
.PP
The default command is
.BR status .
Durations are written 250ms, 5s or 2m, and sizes 8, 64KiB or 8MiB.
Results go to standard output, and messages to standard error.
.SH COMMANDS
)";

constexpr std::string_view kManClosing = R"(.SH EXIT STATUS
.TP
.B 0
Fine, perhaps with warnings.
.TP
.B 1
A check or an operation failed.
.TP
.B 2
Wrong usage or unusable input.
.TP
.B 3
A required check could not be decided.
.SH ENVIRONMENT
.TP
.B NO_COLOR
Turns colour off.
.TP
.B VERBENA_CONFIG
The settings file, where \-\-config names none.
.SH FILES
.TP
.I /etc/verbena/verbena.toml
The settings of verbena\-agent.service.
.TP
.I /var/lib/verbena
That service's history and alarms.
.TP
.I /usr/share/doc/verbena
The manual, with a page for each task.
.SH SEE ALSO
.BR rdma (8),
.BR ibv_devinfo (1)
)";

// Literal text: options and quotes must come out as they are typed, and no line may become a request.
std::string roff(std::string_view text) {
  std::string result = "\\&";
  for (const char c : text) {
    switch (c) {
      case '\\': result += "\\e"; break;
      case '-': result += "\\-"; break;
      case '\'': result += "\\(aq"; break;
      case '`': result += "\\(ga"; break;
      case '\n': result += ' '; break;
      default: result += c;
    }
  }
  return result;
}

std::string man_option(const Option& option) {
  const std::string names = option.short_name.empty() ? option.name : option.short_name + ", " + option.name;
  const std::string value = option.value.empty() ? "" : " \\fI" + roff(option.value) + "\\fR";
  const std::string choices = option.choices.empty() ? "" : " (" + join(option.choices, ", ") + ")";
  return fmt::format(".TP\n\\fB{}\\fR{}\n{}\n", roff(names), value, roff(option.help + choices));
}

std::string man_section(const Command& command) {
  std::string text = fmt::format(".SS {}\n{}.\n", roff(usage_line(command)), roff(command.summary));
  for (const std::string_view paragraph : split_lines(command.description)) {
    if (!trim(paragraph).empty()) text += ".PP\n" + roff(trim(paragraph)) + "\n";
  }
  for (const Option& option : command.options) text += man_option(option);
  if (!command.examples.empty()) text += ".PP\nExamples:\n";
  for (const Example& example : command.examples) {
    text += fmt::format(".TP\n{}\n{}\n", roff("$ " + example.command), roff(example.purpose));
  }
  return text;
}

}  // namespace

std::string man_page(const std::vector<Command>& commands) {
  std::string page = fmt::format(".TH VERBENA 1 \"\" \"verbena {}\"\n{}", program_version(), kManOpening);
  for (const Command& command : commands) page += man_section(command);
  return page.append(kManClosing);
}

}  // namespace verbena
