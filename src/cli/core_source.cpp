#include "cli/sources.hpp"
#include "vmcore/dump_snapshot.hpp"

namespace verbena {

std::vector<Option> core_option_list() {
  return {
      {"--core", "FILE", "Read a crash dump, or /proc/kcore"},
      {"--kallsyms", "FILE", "With --core, a copy of /proc/kallsyms from the same boot (before Linux 6.0)"},
      {"--btf", "DIR", "With --core, a copy of /sys/kernel/btf from the same boot, if the dump lacks it"}};
}

Result<Snapshot> read_core(const Arguments& arguments, const DeviceFilter& filter) {
  return vmcore::snapshot_of_dump(arguments.text("--core").value_or(""),
                                  {arguments.text("--kallsyms"), arguments.text("--btf")}, filter);
}

}  // namespace verbena
