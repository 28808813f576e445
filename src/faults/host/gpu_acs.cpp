#include <map>
#include "faults/fault.hpp"
#include "faults/host/gpus.hpp"

namespace verbena::faults {
namespace {

constexpr unsigned kRequestRedirect = 0x4;
constexpr unsigned kCompletionRedirect = 0x8;

struct AcsWish {
  unsigned harmful = kRequestRedirect | kCompletionRedirect;
  unsigned control = 0;
};

// The switch ports that peer-to-peer traffic crosses, by address. Traffic between two that share no switch
// goes through the CPU whatever ACS says.
std::map<std::string_view, AcsWish> acs_wishes(const NodeState& node) {
  std::map<std::string_view, AcsWish> wishes;
  const bool data_direct = std::ranges::count(node.bus, BusKind::data_direct, &BusFunction::kind) > 0;
  std::vector<const BusFunction*> ends;
  for (const BusFunction& function : node.bus) {
    if (function.kind == (data_direct ? BusKind::data_direct : BusKind::gpu)) ends.push_back(&function);
  }
  for (const DeviceView& view : node.devices) {
    if (!data_direct && view.is_needed() && view.pci.is_beside_gpu()) ends.push_back(view.pci.function);
  }
  for (const BusFunction& gpu : node.bus) {
    for (const BusFunction* end : gpu.kind == BusKind::gpu ? ends : std::vector<const BusFunction*>()) {
      const std::size_t first = shared_bridges(gpu, *end) + 1;
      if (first == 1 || first >= gpu.path.size() || first >= end->path.size()) continue;
      // As rdma-core's rdma_topo has it.
      if (data_direct)
        wishes.insert(
            {{end->path[first], {kRequestRedirect, 0x19}}, {gpu.path[first], {kCompletionRedirect, 0x15}}});
      for (const BusFunction* one : {&gpu, end}) {
        for (std::size_t i = first; !data_direct && i < one->path.size(); ++i)
          wishes.try_emplace(one->path[i]);
      }
    }
  }
  return wishes;
}

void judge_gpu_acs(const NodeState& node, Findings& findings) {
  constexpr const char* kExpected = "no redirection of peer-to-peer traffic";
  const GpuSetup* setup = gpus_to_judge(node, findings);
  if (setup == nullptr) return;
  const auto is_redirecting = [](const SwitchPort& port) {
    return !port.acs_control || (*port.acs_control & AcsWish().harmful) != 0;
  };
  if (!findings.options.keeps_passes && std::ranges::none_of(setup->switch_ports, is_redirecting)) return;
  const auto wishes = acs_wishes(node);
  std::optional<Error> unread_reason;
  std::size_t judged = 0;
  std::size_t well = 0;
  for (const SwitchPort& port : setup->switch_ports) {
    const auto found = wishes.find(port.address);
    if (found == wishes.end() && !node.bus.empty()) continue;
    const AcsWish wish = found != wishes.end() ? found->second : AcsWish();
    ++judged;
    if (!port.acs_control) {
      unread_reason = port.acs_control.error();
    } else if ((*port.acs_control & wish.harmful) == 0) {
      ++well;
    } else {
      findings.add(
          port.address,
          failed(fmt::format("ACS sends GPU traffic through the CPU (control {:#06x})", *port.acs_control),
                 kExpected,
                 wish.control != 0
                     ? "Put what `rdma_topo write-grub-acs` gives on the kernel's command line, and reboot."
                     : "Turn ACS off in the BIOS, or run `setpci -s ADDRESS ECAP_ACS+6.w=0000` at each boot. "
                       "A host of virtual machines needs it on."));
    }
  }
  if (unread_reason) findings.add(kNode, unread(*unread_reason, "PCI configuration space", kExpected));
  if (judged > 0 && well == judged)
    findings.add(kNode, passed(fmt::format("none on {} switch ports", judged), kExpected));
}

}  // namespace

Fault gpu_acs() {
  return {.id = "gpu.acs",
          .alarm = "acs_redirects",
          .title = "PCIe switches pass peer-to-peer traffic",
          .symptom = "GPUDirect is slow or hangs",
          .rule =
              "A switch port fails when its ACS redirects, and it lies between a GPU and a rail or another "
              "GPU of the same switch. A ConnectX-8 on Grace reaches its GPU through a DMA function. There "
              "the port above that function must not redirect requests (0x19), the port towards the GPU must "
              "not redirect completions (0x15), and no other counts. Only root can read this.",
          .if_nothing = "no GPU shares a PCIe switch with a rail or another GPU",
          .judge = judge_gpu_acs};
}

}  // namespace verbena::faults
