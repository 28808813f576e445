#include <gtest/gtest.h>
#include <linux/dcbnl.h>

#include "collect/caller/readers.hpp"
#include "os/netlink.hpp"

namespace verbena::test {
namespace {

// Laid out as the kernel's dcbnl_ieee_fill does it.
std::string dcb_reply() {
  NetlinkRequest table;
  table.add(DCB_ATTR_IEEE_APP, raw_bytes_of(dcb_app{IEEE_8021QAZ_APP_SEL_DSCP, 3, 26}));
  table.add(DCB_ATTR_IEEE_APP, raw_bytes_of(dcb_app{IEEE_8021QAZ_APP_SEL_DGRAM, 5, 4791}));
  NetlinkRequest ieee;
  ieee.add(DCB_ATTR_IEEE_ETS, raw_bytes_of(ieee_ets{}));
  ieee.add(DCB_ATTR_IEEE_PFC, raw_bytes_of(ieee_pfc{.pfc_cap = 8, .pfc_en = 0x08}));
  ieee.add(DCB_ATTR_IEEE_APP_TABLE, table.payload);
  NetlinkRequest reply;
  reply.add_header(raw_bytes_of(dcbmsg{.cmd = DCB_CMD_IEEE_GET}));
  return reply.add(DCB_ATTR_IFNAME, raw_bytes_of("eth0")).add(DCB_ATTR_IEEE, ieee.payload).payload;
}

TEST(Dcb, GivesThePfcMaskAndTheDscpEntries) {
  const auto qos = caller::parse_dcb_reply(dcb_reply());
  ASSERT_TRUE(qos) << qos.error().message;
  EXPECT_EQ(qos->pfc_priorities, 0x08U);
  EXPECT_EQ(qos->dscp_priorities, (std::map<unsigned, unsigned>{{26, 3}}));
}

TEST(Dcb, ACutReplyIsNeverTakenForNoPfc) {
  const std::string reply = dcb_reply();
  for (std::size_t size = 0; size < reply.size(); ++size)
    EXPECT_FALSE(caller::parse_dcb_reply(reply.substr(0, size))) << size;
}

}  // namespace
}  // namespace verbena::test
