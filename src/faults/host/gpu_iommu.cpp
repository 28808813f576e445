#include "faults/fault.hpp"
#include "faults/host/gpus.hpp"

namespace verbena::faults {
namespace {

Outcome judge_iommu(const Gpu& gpu, const GpuSetup& setup, const Host& host) {
  constexpr const char* kExpected = "off, or passthrough";
  if (!gpu.iommu) return unread(gpu.iommu.error(), "the IOMMU's mode", kExpected);
  if (!gpu.iommu->starts_with("DMA")) return passed(*gpu.iommu, kExpected);
  if (setup.on_grace) return passed(*gpu.iommu + ", as Grace is built to run", kExpected);
  const std::string observed = fmt::format("the IOMMU translates its addresses ({})", *gpu.iommu);
  if (host.architecture.is("aarch64")) {
    return advised(observed, kExpected,
                   "Unless the platform's vendor asks for it, boot with iommu.passthrough=1.");
  }
  return failed(observed, kExpected, "Add iommu=pt to the kernel's command line, and reboot.");
}

void judge_gpu_iommu(const NodeState& node, Findings& findings) {
  const GpuSetup* setup = gpus_to_judge(node, findings);
  if (setup == nullptr) return;
  for (const Gpu& gpu : setup->gpus) {
    // Another driver gives it to a guest, or uses it as a display.
    if (!gpu.driver || has_compute_driver(gpu))
      findings.add(gpu.address, judge_iommu(gpu, *setup, node.snapshot.host));
  }
}

}  // namespace

Fault gpu_iommu() {
  return {.id = "gpu.iommu",
          .alarm = "iommu_translates",
          .title = "The IOMMU does not translate for GPUs",
          .symptom = "GPUDirect fails or hangs",
          .rule =
              "A GPU fails when its IOMMU group translates. On Grace that passes, and on other Arm servers "
              "it gives advice.",
          .if_nothing = "no GPU",
          .judge = judge_gpu_iommu};
}

}  // namespace verbena::faults
