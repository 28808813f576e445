#include "os/netdev_ioctl.hpp"

#include <linux/ethtool.h>
#include <linux/if_vlan.h>
#include <linux/sockios.h>
#include <net/if.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <array>
#include <cerrno>
#include <cstring>

#include "os/fd.hpp"

namespace verbena {
namespace {

Result<> netdev_ioctl(unsigned long request, void* argument, const std::string& subject) {
  const Fd handle(socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0));
  if (!handle || ioctl(handle.get(), request, argument) != 0) return fail_errno(subject);
  return {};
}

Result<> ethtool_ioctl(const std::string& netdev, void* command) {
  ifreq request{};
  netdev.copy(request.ifr_name, IFNAMSIZ - 1);
  request.ifr_data = static_cast<char*>(command);
  return netdev_ioctl(SIOCETHTOOL, &request, "ethtool " + netdev);
}

Result<std::size_t> ethtool_statistic_count(const std::string& netdev) {
  // An ethtool_sset_info, and the one count that follows it.
  struct {
    std::uint32_t command = ETHTOOL_GSSET_INFO;
    std::uint32_t reserved = 0;
    std::uint64_t sets = 1U << ETH_SS_STATS;
    std::uint32_t count = 0;
  } query;
  VERBENA_TRY(ethtool_ioctl(netdev, &query));
  return query.sets == 0 ? 0 : query.count;
}

// The kernel writes as many entries as there are by then, whatever room was offered, and their number grows
// when someone adds queues. So a buffer has room to spare.
std::size_t room_for(std::size_t count) { return 2 * count + 4096; }

}  // namespace

Result<unsigned> netdev_vlan_id(const std::string& netdev) {
  vlan_ioctl_args arguments{};
  arguments.cmd = GET_VLAN_VID_CMD;
  netdev.copy(arguments.device1, sizeof arguments.device1 - 1);
  VERBENA_TRY(netdev_ioctl(SIOCGIFVLAN, &arguments, "the VLAN id of " + netdev));
  return static_cast<unsigned>(arguments.u.VID);
}

Result<std::vector<std::string>> ethtool_statistic_names(const std::string& netdev) {
  VERBENA_ASSIGN(const std::size_t count, ethtool_statistic_count(netdev));
  std::vector<std::string> names;
  if (count == 0) return names;
  std::array<std::uint32_t, 3> header{ETHTOOL_GSTRINGS, ETH_SS_STATS, 0};  // an ethtool_gstrings
  std::vector<char> buffer(sizeof header + room_for(count) * ETH_GSTRING_LEN);
  std::memcpy(buffer.data(), header.data(), sizeof header);
  VERBENA_TRY(ethtool_ioctl(netdev, buffer.data()));
  std::memcpy(header.data(), buffer.data(), sizeof header);
  for (std::size_t i = 0; i < header[2]; ++i) {
    const char* name = &buffer.at(sizeof header + i * ETH_GSTRING_LEN);
    names.emplace_back(name, strnlen(name, ETH_GSTRING_LEN));
  }
  return names;
}

Result<std::vector<std::uint64_t>> ethtool_statistic_values(const std::string& netdev) {
  VERBENA_ASSIGN(const std::size_t count, ethtool_statistic_count(netdev));
  if (count == 0) return std::vector<std::uint64_t>();
  std::array<std::uint32_t, 2> header{ETHTOOL_GSTATS, 0};  // an ethtool_stats, in place of one value
  std::vector<std::uint64_t> buffer(1 + room_for(count));
  std::memcpy(buffer.data(), header.data(), sizeof header);
  VERBENA_TRY(ethtool_ioctl(netdev, buffer.data()));
  std::memcpy(header.data(), buffer.data(), sizeof header);
  buffer.resize(1 + header[1]);
  buffer.erase(buffer.begin());
  return buffer;
}

}  // namespace verbena
