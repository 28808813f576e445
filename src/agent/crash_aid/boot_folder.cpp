#include "agent/crash_aid/boot_folder.hpp"

#include <algorithm>
#include <array>
#include <filesystem>

#include "base/text.hpp"
#include "os/files.hpp"
#include "store/snapshot_file.hpp"

namespace verbena {
namespace {

constexpr std::array<std::string_view, 5> kDescribedModules{"vmlinux", "ib_core", "rds", "rds_rdma",
                                                            "rds_tcp"};
constexpr std::uint64_t kLargestCopyBytes = 256 * kMiB;
// Kernel addresses are a secret, and snapshots name processes.
constexpr mode_t kPrivateFile = 0600;
constexpr mode_t kPrivateFolder = 0700;

bool is_boot_id(std::string_view name) {
  return name.size() == 36 && name.find_first_not_of("0123456789abcdef-") == std::string_view::npos;
}

// It only frees space, so a failure is left for the next start.
void remove_old_boots(const std::string& folder, const std::string& current, unsigned boots) {
  std::error_code ignored;
  std::vector<std::pair<std::filesystem::file_time_type, std::filesystem::path>> others;
  for (const std::string& name : list_folder(folder).value_or(std::vector<std::string>())) {
    const auto path = std::filesystem::path(folder) / name;
    if (name != current && is_boot_id(name)) others.emplace_back(last_write_time(path, ignored), path);
  }
  std::ranges::sort(others, std::greater());
  for (std::size_t i = boots - 1; i < others.size(); ++i) remove_all(others[i].second, ignored);
}

bool shows_addresses(std::string_view kallsyms) {
  const std::size_t end = kallsyms.find(" _stext\n");
  if (end == std::string_view::npos) return false;
  const auto words = split_words(kallsyms.substr(0, end).substr(kallsyms.rfind('\n', end) + 1));
  return !words.empty() && parse_uint(words.front(), 16).value_or(0) != 0;
}

}  // namespace

Result<BootFolder> BootFolder::open(const Root& root, const std::string& state_folder, unsigned boots) {
  VERBENA_ASSIGN(const std::string id, root.read_text("/proc/sys/kernel/random/boot_id"));
  if (!is_boot_id(id)) return fail(Cause::malformed, quoted_text(id) + " is not a boot id");
  const std::string folder = state_folder + "/boots";
  VERBENA_TRY(make_folders(folder + "/" + id, kPrivateFolder));
  remove_old_boots(folder, id, boots);
  return BootFolder(root, folder + "/" + id);
}

Result<> BootFolder::save(const Snapshot& snapshot) const {
  return save_snapshot(path_ + "/snapshot.json", snapshot);
}

// Each line of /proc/modules is "NAME SIZE USERS NEEDED_BY STATE ADDRESS".
std::string BootFolder::module_state() const {
  const std::string modules = root_.read("/proc/modules").value_or("");
  std::string state;
  for (const std::string_view line : split_lines(modules)) {
    const auto words = split_words(line);
    if (words.size() < 6 || std::ranges::count(kDescribedModules, words[0]) == 0) continue;
    state.append(words[0]).append(words[4]).append(words[5]);
  }
  return state;
}

Result<> BootFolder::refresh_kallsyms() {
  const std::string state = module_state();
  if (kallsyms_state_ == state) return {};
  VERBENA_ASSIGN(const std::string text, root_.read("/proc/kallsyms", kLargestCopyBytes));
  if (!shows_addresses(text)) {
    kallsyms_state_ = state;  // Reading it is dear, and would give the same again.
    return fail(Cause::denied, "/proc/kallsyms hides its addresses; the agent needs CAP_SYSLOG to see them");
  }
  VERBENA_TRY(write_file_atomically(path_ + "/kallsyms", text, kPrivateFile));
  kallsyms_state_ = state;
  return {};
}

Result<> BootFolder::refresh_btf() {
  const std::string state = module_state();
  if (btf_state_ == state) return {};
  for (const std::string_view module : kDescribedModules) {
    const std::string name(module);
    const auto bytes = root_.read("/sys/kernel/btf/" + name, kLargestCopyBytes);
    if (!bytes && bytes.error().cause == Cause::unsupported && name != "vmlinux") continue;
    VERBENA_TRY(bytes);
    VERBENA_TRY(make_folders(path_ + "/btf", kPrivateFolder));
    VERBENA_TRY(write_file_atomically(path_ + "/btf/" + name, *bytes, kPrivateFile));
  }
  btf_state_ = state;
  return {};
}

}  // namespace verbena
