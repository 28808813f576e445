#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "faults/rules.hpp"

namespace verbena::checks {
namespace {

// The GPUs' set-up, or null once the check has been told why there is nothing to judge.
const GpuSetup* gpu_setup(const Scope& scope, Report& report) {
  const Reading<GpuSetup>& setup = scope.caller.gpu;
  if (setup.failed()) {
    report.add(kNode, undecided(setup.error(), "a list of PCI devices"));
  } else if (setup && !setup->gpus.empty()) {
    return &*setup;
  }
  report.if_empty("no GPU");
  return nullptr;
}

// Registration of dma-buf memory came with Linux 5.12.
Reading<bool> kernel_has_dma_buf(const Host& host) {
  return host.kernel.map([](const std::string& release) { return !natural_less(release, "5.12"); });
}

Outcome judge_peer_memory(const GpuSetup& setup, const std::string& vendor, const Host& host) {
  constexpr const char* kExpected = "a peer-memory module, or dma-buf";
  const bool nvidia = vendor == "nvidia";
  if (nvidia && !setup.peer_memory_module.empty()) return passed(setup.peer_memory_module, kExpected);
  const Reading<bool> kernel = kernel_has_dma_buf(host);
  const Reading<bool> driver = nvidia ? setup.open_nvidia_driver : Reading<bool>(true);
  if (kernel.is(true) && driver.is(true)) return passed("dma-buf", kExpected);
  if (!kernel) return undecided(kernel.error(), kExpected);
  if (*kernel && driver.failed()) return undecided(driver.error(), kExpected);
  if (!nvidia) {
    return warned("Linux " + *host.kernel + " cannot register dma-buf memory", kExpected,
                  "Use Linux 5.12 or later, or an RDMA stack with a peer-memory interface.");
  }
  return failed("neither nvidia_peermem nor dma-buf", kExpected,
                "Run `modprobe nvidia_peermem`, or use NVIDIA's open kernel modules on Linux 5.12 or later.");
}

Outcome judge_iommu(const Gpu& gpu, const Host& host) {
  constexpr const char* kExpected = "off, or passthrough";
  if (!gpu.iommu) return unread(gpu.iommu.error(), "the IOMMU's mode", kExpected);
  if (!gpu.iommu->starts_with("DMA")) return passed(*gpu.iommu, kExpected);
  const std::string observed = fmt::format("it translates addresses ({})", *gpu.iommu);
  // Arm servers with coherent GPUs are built to run so.
  if (host.architecture.is("aarch64")) {
    return warned(observed, kExpected,
                  "Unless the platform's vendor asks for it, boot with iommu.passthrough=1.");
  }
  return failed(observed, kExpected, "Add iommu=pt to the kernel's command line, and reboot.");
}

}  // namespace

void gpu_peermem(const Scope& scope, Report& report) {
  const GpuSetup* setup = gpu_setup(scope, report);
  if (setup == nullptr) return;
  for (const char* vendor : {"nvidia", "amd"}) {
    const auto in_use = [vendor](const Gpu& gpu) {
      return gpu.vendor == vendor && (gpu.driver.is("nvidia") || gpu.driver.is("amdgpu"));
    };
    if (std::ranges::any_of(setup->gpus, in_use)) {
      report.add(vendor, judge_peer_memory(*setup, vendor, scope.snapshot.host));
    }
  }
  report.if_empty("no GPU is bound to a compute driver");
}

void gpu_acs(const Scope& scope, Report& report) {
  constexpr const char* kExpected = "no redirection of peer-to-peer traffic";
  constexpr unsigned kRequestAndCompletionRedirect = 0x4 | 0x8;
  const GpuSetup* setup = gpu_setup(scope, report);
  if (setup == nullptr) return;
  std::optional<Error> unread_reason;
  bool redirected = false;
  for (const SwitchPort& port : setup->switch_ports) {
    if (!port.acs_control) unread_reason = port.acs_control.error();
    if (!port.acs_control || (*port.acs_control & kRequestAndCompletionRedirect) == 0) continue;
    redirected = true;
    report.add(
        port.address,
        failed(fmt::format("ACS sends it through the CPU (control {:#06x})", *port.acs_control), kExpected,
               fmt::format("Turn ACS off in the BIOS, or run `setpci -s {} ECAP_ACS+6.w=0000` at each boot. "
                           "A host of virtual machines needs it on.",
                           port.address)));
  }
  if (unread_reason) {
    report.add(kNode, unread(*unread_reason, "PCI configuration space", kExpected));
  } else if (!redirected && !setup->switch_ports.empty()) {
    report.add(kNode, passed(fmt::format("off on {} switch ports", setup->switch_ports.size()), kExpected));
  }
  report.if_empty("no PCIe switch above a GPU or an RDMA device");
}

void gpu_iommu(const Scope& scope, Report& report) {
  const GpuSetup* setup = gpu_setup(scope, report);
  if (setup == nullptr) return;
  for (const Gpu& gpu : setup->gpus) report.add(gpu.address, judge_iommu(gpu, scope.snapshot.host));
}

}  // namespace verbena::checks
