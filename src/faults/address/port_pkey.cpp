#include "faults/fault.hpp"

namespace verbena::faults {
namespace {

Outcome judge_pkey(const NodeState& node, const PortView& view) {
  constexpr const char* kExpected = "a full member of a partition";
  if (!view.port.pkeys) return unread(view.port.pkeys.error(), "P_Keys", kExpected);
  const Pkey* full = first_full_pkey(view.port);
  if (full == nullptr)
    return failed("no P_Key of a full member", kExpected,
                  "Make this port a full member in the subnet manager's partitions.conf.");
  const auto describe = [](const Pkey& pkey) {
    return fmt::format("{:#06x} at index {}", pkey.key, pkey.index);
  };
  // UCX finds a full member's key by itself.
  if (!node.job.steers("NCCL") || !node.library_uses("NCCL", view)) {
    return passed(
        describe(*full) + (full->index == 0 ? "" : fmt::format("; NCCL needs NCCL_IB_PKEY={}", full->index)),
        kExpected);
  }
  const JobSetting* chosen = node.job.find("NCCL_IB_PKEY");
  const std::optional<std::uint64_t> index = chosen != nullptr ? number_in(*chosen) : 0;
  if (!index) {
    return failed("NCCL_IB_PKEY is " + quoted_text(chosen->value), "a number",
                  "Set NCCL_IB_PKEY to an index of the port's P_Key table, or unset it.") |
           Blame::caller;
  }
  const auto taken = std::ranges::find(*view.port.pkeys, *index, &Pkey::index);
  if (taken != view.port.pkeys->end() && is_full_member(*taken)) return passed(describe(*taken), kExpected);
  return failed(
             taken == view.port.pkeys->end() ? fmt::format("index {} is empty", *index) : describe(*taken),
             fmt::format("a full member at index {}", *index),
             fmt::format("Set NCCL_IB_PKEY={}, or have the subnet manager put that partition first (indx0).",
                         full->index)) |
         Blame::caller;
}

void judge_port_pkey(const NodeState& node, Findings& findings) {
  for (const PortView* view : node.in_use) {
    if (!findings.if_link_layer_unread(*view) && view->is_infiniband())
      findings.add(*view, judge_pkey(node, *view));
  }
}

}  // namespace

Fault port_pkey() {
  return {.id = "port.pkey",
          .alarm = "no_partition",
          .title = "InfiniBand ports are full members of their partition",
          .symptom = "A silent hang",
          .rule =
              "A port fails when none of its P_Keys is a full member's. NCCL takes index 0 unless "
              "NCCL_IB_PKEY is set, so a caller with any of NCCL's variables also fails when that entry is "
              "not a full member's.",
          .if_nothing = "no active InfiniBand port",
          .judge = judge_port_pkey};
}

}  // namespace verbena::faults
