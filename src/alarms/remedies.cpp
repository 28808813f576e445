#include "alarms/docket.hpp"

namespace verbena {

std::string_view alarm_remedy(AlarmRule rule) {
  switch (rule) {
    case AlarmRule::link_down:
      return "Check the cable, the transceiver and the switch port. An InfiniBand port in init waits for a "
             "subnet manager.";
    case AlarmRule::link_flapping:
      return "Drain the node, then reseat or replace the cable or transceiver, and read the switch port's "
             "log.";
    case AlarmRule::rate_degraded:
      return "Reseat or replace the cable, and check the switch port's speed and a bond's members. If the "
             "lower "
             "rate is intended, give it in the --expect file.";
    case AlarmRule::device_gone:
      return "Look in dmesg and lspci for a driver, firmware or PCIe failure. If the device was removed on "
             "purpose, --exclude it.";
    case AlarmRule::source_stuck:
      return "Look in dmesg for firmware command timeouts. Drain the node: the device may need a reset.";
    case AlarmRule::error_rate:
      return "For symbol, CRC and FEC errors, clean or replace the cable; for PCIe errors, reseat the card; "
             "for "
             "transport errors, look at the peers and the fabric.";
    case AlarmRule::pause_storm:
      return "A port that sends pauses cannot drain its buffers: check its PCIe link and the receiving job. "
             "One "
             "that receives them is held up by the fabric: check ECN and the switch's PFC watchdog.";
    case AlarmRule::resource_limit:
      return "Find the holders with `verbena res`, then end them or raise the limit.";
    case AlarmRule::resource_leak:
      return "List the owner's objects with `verbena res --list`, and restart it before the device runs out.";
  }
  return {};
}

}  // namespace verbena
