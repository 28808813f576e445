#include "cli/judging.hpp"
#include "cli/output.hpp"
#include "cli/sources.hpp"
#include "render/link/link.hpp"

namespace verbena {
namespace {

Result<int> run_topo(const Arguments& arguments) {
  VERBENA_ASSIGN(const Judging judging, read_judging(arguments));
  VERBENA_ASSIGN(Snapshot snapshot, read_snapshot(arguments, Parts::devices));
  const auto node = judging.node_of(std::move(snapshot));
  print_result(arguments.has("--json") ? render_topo_json(*node) : render_topo(*node, stdout_style()));
  return kExitOk;
}

}  // namespace

Command topo_command() {
  return {.name = "topo",
          .summary = "Show which RDMA device is nearest to each GPU or NPU",
          .description =
              "The distances are those of `nvidia-smi topo -m`, and come from the PCI tree alone, so they "
              "need neither root nor a GPU driver. A virtual machine may flatten that tree.",
          .options = std::vector{json_option()} + judging_option_list() + source_option_list(),
          .examples = {{"verbena topo", "The matrix, and each GPU's nearest devices"}},
          .run = run_topo};
}

}  // namespace verbena
