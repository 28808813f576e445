#include "agent/notify/anonymous.hpp"

#include <fmt/format.h>
#include <sodium.h>

#include <array>
#include <random>

#include "model/resource_set.hpp"

namespace verbena {
namespace {

// A device's own limit has just the kind of resource as its detail, and names its holder only as the owner.
bool text_names_holder(const Alarm& alarm) {
  return alarm.rule.starts_with("resource_") && !parse_resource_kind(alarm.detail);
}

std::string salted_digest(std::string_view salt, std::string_view detail) {
  const std::string text = fmt::format("{}|{}", salt, detail);
  std::array<unsigned char, crypto_hash_sha256_BYTES> hash{};
  crypto_hash_sha256(hash.data(), reinterpret_cast<const unsigned char*>(text.data()), text.size());
  return fmt::format("{:02x}", fmt::join(hash.begin(), hash.begin() + 8, ""));
}

}  // namespace

Alarm anonymous(Alarm alarm, std::string_view salt) {
  alarm.owner.reset();
  if (!text_names_holder(alarm)) return alarm;
  alarm.detail = "holder:" + salted_digest(salt, alarm.detail);
  alarm.summary =
      "the holder and its figures are in the node's log and /api/alarms, and sent only over HTTPS";
  return alarm;
}

std::string random_salt() {
  std::random_device random;
  return fmt::format("{:08x}{:08x}{:08x}{:08x}", random(), random(), random(), random());
}

}  // namespace verbena
