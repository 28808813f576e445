#include "faults/cable/cables.hpp"

namespace verbena::faults {
namespace {

std::optional<Outcome> judge_frame_size(const NodeState& node, const CableView& cable,
                                        const Findings& findings) {
  // Less is no real port's, and means that the field was left unset.
  constexpr unsigned kLeastFrameBytes = 1500;
  const Neighbour* far = cable.is_up() ? cable.far_end() : nullptr;
  if (far == nullptr || cable.netdev == nullptr) return cannot_tell(findings);
  const unsigned theirs = far->max_frame_bytes.value_or(0);
  if (theirs < kLeastFrameBytes) return cable.neighbour != nullptr ? std::nullopt : cannot_tell(findings);
  const Reading<unsigned>& mtu = cable.netdev->mtu;
  if (mtu && *mtu <= theirs && cable.neighbour != nullptr && !findings.options.keeps_passes)
    return std::nullopt;
  const std::string expected = fmt::format("at most the {} bytes that {} advertises", theirs, far->text());
  if (!mtu) return unread(mtu.error(), "the MTU", expected);
  const std::string observed = fmt::format("MTU {}", *mtu);
  if (*mtu <= theirs) return as_of_far_end(node, cable, passed(observed, expected));
  const std::string remedy =
      fmt::format("Raise the MTU of the switch port, or lower that of {}.", cable.netdev->name);
  return as_of_far_end(node, cable, warned(observed, expected, remedy) | Blame::network);
}

void judge_switch_mtu(const NodeState& node, Findings& findings) {
  judge_cables(node, findings,
               [&](const CableView& cable) { return judge_frame_size(node, cable, findings); });
}

}  // namespace

Fault switch_mtu() {
  return {.id = "cable.switch",
          .alarm = "mtu_mismatch",
          .rule =
              "It also warns when its MTU is above the switch's largest frame. Some switches give their MTU "
              "there, so no header is counted. Neither fails, since a switch may not do as it advertises.",
          .judge = judge_switch_mtu};
}

}  // namespace verbena::faults
