#include "os/ethtool_netlink.hpp"

#include <linux/ethtool_netlink.h>
#include <linux/genetlink.h>
#include <linux/netlink.h>

#include <algorithm>
#include <atomic>

namespace verbena {
namespace {

constexpr Duration kGenericNetlinkTimeout = std::chrono::seconds(2);
// Every request has its header under this number.
constexpr std::uint16_t kEthtoolHeader = ETHTOOL_A_FEC_HEADER;

std::string_view after_generic_header(std::string_view payload) {
  return payload.substr(std::min<std::size_t>(GENL_HDRLEN, payload.size()));
}

// By listing the families: to ask for one by name makes a kernel that lacks it look for a module.
Result<std::uint16_t> ethtool_family(NetlinkChannel& channel) {
  NetlinkRequest request{.type = GENL_ID_CTRL, .dump = true};
  request.add_header(raw_bytes_of(genlmsghdr{CTRL_CMD_GETFAMILY, 1, 0}));
  std::optional<std::uint16_t> family;
  VERBENA_TRY(channel.exchange(request, mono_now() + kGenericNetlinkTimeout, [&](std::string_view payload) {
    const NetlinkAttributes attributes(after_generic_header(payload));
    const auto name = attributes.find(CTRL_ATTR_FAMILY_NAME);
    const auto id = attributes.find(CTRL_ATTR_FAMILY_ID);
    if (name && id && name->text() == ETHTOOL_GENL_NAME) family = id->as<std::uint16_t>();
    return Result<>();
  }));
  if (!family) return fail(Cause::unsupported, "the kernel has no ethtool netlink");
  return *family;
}

Result<std::string> ask_ethtool_family(NetlinkChannel& channel, std::uint16_t family,
                                       const std::string& netdev, const EthtoolQuestion& question) {
  NetlinkRequest header;
  header.add(ETHTOOL_A_HEADER_DEV_NAME, {netdev.c_str(), netdev.size() + 1});
  header.add(ETHTOOL_A_HEADER_FLAGS,
             raw_bytes_of(std::uint32_t{question.flags | ETHTOOL_FLAG_COMPACT_BITSETS}));
  NetlinkRequest request{.type = family};
  request.add_header(raw_bytes_of(genlmsghdr{question.command, ETHTOOL_GENL_VERSION, 0}));
  request.add(kEthtoolHeader | NLA_F_NESTED, header.payload).payload += question.attributes;
  std::string reply;
  VERBENA_TRY(
      channel.exchange(request, mono_now() + kGenericNetlinkTimeout, [&reply](std::string_view payload) {
        reply = after_generic_header(payload);
        return Result<>();
      }));
  return reply;
}

}  // namespace

Result<std::string> ask_ethtool(NetlinkChannel& channel, const std::string& netdev,
                                const EthtoolQuestion& question) {
  VERBENA_ASSIGN(const std::uint16_t family, ethtool_family(channel));
  return ask_ethtool_family(channel, family, netdev, question);
}

Result<std::string> ask_ethtool(const std::string& netdev, const EthtoolQuestion& question) {
  // The family is built into the kernel, so its number never changes.
  static std::atomic<std::uint16_t> family = 0;
  VERBENA_ASSIGN(NetlinkSocket channel, NetlinkSocket::open(NETLINK_GENERIC));
  if (family == 0) {
    VERBENA_ASSIGN(family, ethtool_family(channel));
  }
  return ask_ethtool_family(channel, family, netdev, question);
}

}  // namespace verbena
