#include "cli/output.hpp"
#include "render/checks/check_report.hpp"

namespace verbena {

Command check_reference_command() {
  const auto print = [](const Arguments& /*arguments*/) -> Result<int> {
    print_result(render_check_reference());
    return kExitOk;
  };
  return {.name = "check-reference",
          .summary = "Print docs/checks.md",
          .examples = {{"verbena check-reference > docs/checks.md", "Bring the page up to date"}},
          .run = print,
          .hidden = true};
}

}  // namespace verbena
