#include "collect/host/packages.hpp"

#include <algorithm>
#include <array>
#include <cstdio>
#include <map>
#include <memory>
#include <span>

#include "base/text.hpp"
#include "os/find_program.hpp"
#include "os/subprocess.hpp"

namespace verbena {
namespace {

using Installed = std::map<std::string, std::string, std::less<>>;

// The packages that carry each version across distributions, best first.
constexpr std::array<std::string_view, 3> kRdmaCorePackages{"libibverbs1", "libibverbs", "rdma-core"};
constexpr std::array<std::string_view, 5> kFirmwarePackages{"linux-firmware", "kernel-firmware-all",
                                                            "firmware-linux", "firmware-linux-nonfree",
                                                            "firmware-misc-nonfree"};

bool is_wanted_package(std::string_view name) {
  return std::ranges::count(kRdmaCorePackages, name) + std::ranges::count(kFirmwarePackages, name) > 0;
}

// Line by line, since the file has megabytes.
Result<Installed> ask_dpkg(const Root& root) {
  const std::string path = "/var/lib/dpkg/status";
  const std::unique_ptr<FILE, int (*)(FILE*)> file(std::fopen(root.locate(path).c_str(), "re"), std::fclose);
  if (!file) return fail_errno(path);
  Installed versions;
  std::string package;
  std::array<char, 4096> buffer{};
  while (std::fgets(buffer.data(), buffer.size(), file.get()) != nullptr) {
    const std::string_view line = buffer.data();
    if (line.starts_with("Package: ")) package = trim(line.substr(9));
    if (line.starts_with("Status: ") && !trim(line).ends_with(" installed")) package.clear();
    if (line.starts_with("Version: ") && is_wanted_package(package)) versions[package] = trim(line.substr(9));
  }
  return versions;
}

Result<Installed> ask_rpm(Duration timeout) {
  VERBENA_ASSIGN(std::string program, find_program("rpm"));
  Subprocess call{std::move(program), {"-q", "--qf", "%{NAME} %{VERSION}-%{RELEASE}\\n"}, timeout};
  call.arguments.insert(call.arguments.end(), kRdmaCorePackages.begin(), kRdmaCorePackages.end());
  call.arguments.insert(call.arguments.end(), kFirmwarePackages.begin(), kFirmwarePackages.end());
  VERBENA_ASSIGN(const SubprocessOutput output, run_subprocess(call));
  Installed versions;
  for (const std::string_view line : split_lines(output.out)) {
    if (const auto words = split_words(line); words.size() == 2) versions[std::string(words[0])] = words[1];
  }
  return versions;
}

Reading<std::string> first_version(const Result<Installed>& installed,
                                   std::span<const std::string_view> names) {
  if (!installed) return installed.error();
  for (const std::string_view name : names) {
    if (const auto found = installed->find(name); found != installed->end()) return found->second;
  }
  return Error{Cause::unsupported, "not installed"};
}

}  // namespace

PackageVersions read_package_versions(const CollectOptions& options) {
  Result<Installed> installed = ask_dpkg(options.root);
  if ((!installed || installed->empty()) && options.use_kernel && options.root.is_this_host() &&
      options.root.exists("/var/lib/rpm")) {
    installed = ask_rpm(options.timeout / 2);
  }
  return {first_version(installed, kRdmaCorePackages), first_version(installed, kFirmwarePackages)};
}

}  // namespace verbena
