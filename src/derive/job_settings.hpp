#pragma once

#include <optional>
#include <string>
#include <vector>

#include "model/caller.hpp"

namespace verbena {

// NCCL_IB_HCA, NVSHMEM_HCA_LIST or UCX_NET_DEVICES, as its library reads it.
struct DeviceList {
  struct Entry {
    std::string text;
    std::string name;
    std::optional<unsigned> port;
  };

  std::string variable;
  std::string value;
  bool excludes = false;  // it starts with ^
  bool exact = true;      // else each name is a prefix
  std::vector<Entry> entries;

  bool is_ucx() const { return variable.starts_with("UCX_"); }
  bool matches(const Entry& entry, const std::string& device) const;
  // The library would use the port.
  bool selects(const std::string& device, unsigned port) const;
  // The entry that asks for the device by its whole name.
  const Entry* naming(const std::string& device, std::optional<unsigned> port = {}) const;
};

// The variables that steer a job's libraries.
struct JobSettings {
  JobSettings() = default;
  explicit JobSettings(const CallerProcess& process);

  const JobSetting* find(std::string_view name) const;
  // Any variable of that library is set: "NCCL".
  bool steers(std::string_view library) const;

  std::vector<JobSetting> all;
  std::vector<DeviceList> lists;  // apart from those that mean every device
};

// The NCCL of NCCL_IB_HCA.
inline std::string_view library_of(std::string_view variable) {
  return variable.substr(0, variable.find('_'));
}

// As its library reads it: NCCL also takes 0x68 and 0150. None for a negative number or other text.
std::optional<std::uint64_t> number_in(const JobSetting& setting);

// The entry that NCCL takes where it is given no index: the first RoCE v2 one of that family. May be null.
const Gid* first_v2_gid(const Port& port, bool ipv4);
// The first P_Key of a partition in which the port is a full member. May be null.
const Pkey* first_full_pkey(const Port& port);
inline bool is_full_member(const Pkey& pkey) { return pkey.key > 0x8000; }

}  // namespace verbena
