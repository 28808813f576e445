#include "collect/devices/fec_statistics.hpp"

#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>
#include <linux/netlink.h>

namespace verbena {
namespace {

constexpr Duration kGenericNetlinkTimeout = std::chrono::seconds(2);

NetlinkAttributes generic_attributes(std::string_view payload) {
  return NetlinkAttributes(payload.substr(std::min<std::size_t>(GENL_HDRLEN, payload.size())));
}

// By listing the families: to ask for one by name makes a kernel that lacks it look for a module.
Result<std::uint16_t> ethtool_family(NetlinkChannel& channel) {
  NetlinkRequest request{.type = GENL_ID_CTRL, .dump = true};
  request.add_header(raw_bytes_of(genlmsghdr{CTRL_CMD_GETFAMILY, 1, 0}));
  std::optional<std::uint16_t> family;
  VERBENA_TRY(channel.exchange(request, mono_now() + kGenericNetlinkTimeout, [&](std::string_view payload) {
    const auto name = generic_attributes(payload).find(CTRL_ATTR_FAMILY_NAME);
    const auto id = generic_attributes(payload).find(CTRL_ATTR_FAMILY_ID);
    if (name && id && name->text() == ETHTOOL_GENL_NAME) family = id->as<std::uint16_t>();
    return Result<>();
  }));
  if (!family) return fail(Cause::unsupported, "the kernel has no ethtool netlink");
  return *family;
}

// Each is a list that starts with the total over all lanes, and is empty if the driver does not count it.
FecStatistics fec_totals(std::string_view payload) {
  FecStatistics totals;
  const auto statistics = generic_attributes(payload).find(ETHTOOL_A_FEC_STATS);
  for (NetlinkAttributes list(statistics ? statistics->payload : ""); const auto attribute = list.next();) {
    const auto total = attribute->as<std::uint64_t>();
    if (total && attribute->type == ETHTOOL_A_FEC_STAT_CORRECTED) totals["corrected_blocks"] = *total;
    if (total && attribute->type == ETHTOOL_A_FEC_STAT_UNCORR) totals["uncorrectable_blocks"] = *total;
    if (total && attribute->type == ETHTOOL_A_FEC_STAT_CORR_BITS) totals["corrected_bits"] = *total;
  }
  return totals;
}

}  // namespace

Result<FecStatistics> read_fec_statistics(NetlinkChannel& channel, const std::string& netdev) {
  VERBENA_ASSIGN(const std::uint16_t family, ethtool_family(channel));
  NetlinkRequest header;
  header.add(ETHTOOL_A_HEADER_DEV_NAME, {netdev.c_str(), netdev.size() + 1});
  header.add(ETHTOOL_A_HEADER_FLAGS,
             raw_bytes_of(std::uint32_t{ETHTOOL_FLAG_STATS | ETHTOOL_FLAG_COMPACT_BITSETS}));
  NetlinkRequest request{.type = family};
  request.add_header(raw_bytes_of(genlmsghdr{ETHTOOL_MSG_FEC_GET, ETHTOOL_GENL_VERSION, 0}));
  request.add(ETHTOOL_A_FEC_HEADER | NLA_F_NESTED, header.payload);
  FecStatistics totals;
  VERBENA_TRY(
      channel.exchange(request, mono_now() + kGenericNetlinkTimeout, [&totals](std::string_view payload) {
        totals = fec_totals(payload);
        return Result<>();
      }));
  return totals;
}

Result<FecStatistics> read_fec_statistics(const std::string& netdev) {
  VERBENA_ASSIGN(NetlinkSocket channel, NetlinkSocket::open(NETLINK_GENERIC));
  return read_fec_statistics(channel, netdev);
}

}  // namespace verbena
