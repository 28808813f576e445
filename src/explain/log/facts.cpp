#include "explain/log/facts.hpp"

#include <algorithm>

#include "base/text.hpp"
#include "explain/log/words.hpp"

namespace verbena::explain {
namespace {

// Past these, no more are learnt.
constexpr std::size_t kMostHosts = 16'384;
constexpr std::size_t kMostKeys = 65'536;
constexpr std::size_t kMostDevices = 32;

void claim(std::map<unsigned, std::string>& owners, unsigned number, const std::string& host) {
  if (owners.size() >= kMostKeys) return;
  const auto [place, is_new] = owners.try_emplace(number, host);
  if (!is_new && place->second != host) place->second.clear();
}

// "[0]mlx5_0:1/RoCE [1]mlx5_1:1/RoCE [RO]; OOB eth0:192.0.2.7<0>"
void learn_devices(JobLog& log, const std::string& host, std::string_view message) {
  log.on_roce |= mentions(message, "/RoCE");
  const std::string_view list = after(message, "Using");
  log.on_infiniband |= mentions(list, "/IB");
  if (!log.hosts.contains(host)) return;
  std::set<std::string>& devices = log.devices[host];
  for (std::string_view rest = after(list, "]"); !rest.empty(); rest = after(rest, "]")) {
    const std::string_view name = leading_name(rest);
    if (!name.empty() && name.size() < 32 && devices.size() < kMostDevices &&
        rest.substr(name.size()).starts_with(':'))
      devices.emplace(name);
  }
  learn_address(log, leading_address(after(after(list, "OOB"), ":")), {host});
}

// Ranks count anew in each communicator. The first that a process joins is the whole job's.
void learn_rank(JobLog& log, const std::string& host, std::string_view message) {
  const auto rank = number_after(message, {" rank "});
  if (rank && !host.empty() && log.ranks.size() < kMostKeys) log.ranks.try_emplace(*rank, host);
}

void learn_setting(JobLog& log, const std::string& host, std::string_view message) {
  const std::string_view name = leading_name(after(message, "NCCL INFO"));
  const bool matters = name == "NCCL_IB_GID_INDEX" || name == "NCCL_IB_DISABLE" || name == "NCCL_NET";
  if (matters && log.settings.size() < kMostKeys)
    log.settings[{host, std::string(name)}] = leading_name(after(message, "environment to"));
}

// perftest gives the GID on the next line, as 16 decimal bytes. rdma-core's examples give an address.
void learn_end(End& end, std::string_view message) {
  const auto lid = number_after(message, {"LID"});
  end.lid = lid == 0U ? std::nullopt : lid;
  end.gid = address_after(message, {", GID"});
  if (end.gid.empty()) end.gid = address_of_bytes(after(message, "GID:"), 10);
}

}  // namespace

void learn_speaker(JobLog& log, LogFile& file, const Speaker& speaker) {
  const std::string& host = speaker.host;
  if (host.empty()) return;
  if (log.hosts.size() < kMostHosts) log.hosts.insert(host);
  if (speaker.task) claim(log.tasks, *speaker.task, host);
  learn_address(log, speaker.address, {host});
  if (file.only_host.empty() && !file.has_many_hosts) file.only_host = host;
  if (file.only_host != host) {
    file.has_many_hosts = true;
    file.only_host.clear();
  }
}

void learn_address(JobLog& log, const std::string& address, const Place& place) {
  if (address.empty() || place.node.empty() || log.addresses.size() >= kMostKeys) return;
  Place& known = log.addresses.try_emplace(address, place).first->second;
  if (known.node != place.node) {
    known = {};
  } else if (known.device.empty()) {
    known = place;
  }
}

void learn_fact(JobLog& log, LogFile& file, Symptom symptom, const Speaker& speaker,
                std::string_view message) {
  const std::string& host = !speaker.host.empty() ? speaker.host : speaker.address;
  switch (symptom) {
    case Symptom::own_address:
      return learn_address(log, leading_address(after(after(message, "Using"), ":")), {host});
    case Symptom::own_devices: return learn_devices(log, host, message);
    case Symptom::own_gid: {
      const std::string gid = address_of_bytes(after(after(message, "GID_Index"), ")"), 16);
      if (host.empty()) file.own_gid = gid;
      return learn_address(log, gid, {host, std::string(leading_name(after(message, "RDMA device:")))});
    }
    case Symptom::own_rank: return learn_rank(log, host, message);
    case Symptom::node_count:
      log.node_count = std::max(log.node_count, number_after(message, {"nNodes"}));
      return;
    case Symptom::setting: return learn_setting(log, host, message);
    case Symptom::perftest_device:
      file.local.device = leading_name(after(after(message, "Device"), ":"));
      return;
    case Symptom::perftest_gid_index:
      file.local.gid_index = number_after(after(message, "GID index"), {":"});
      return;
    case Symptom::perftest_local: return learn_end(file.local, message);
    case Symptom::perftest_remote: return learn_end(file.peer, message);
    default: return;
  }
}

}  // namespace verbena::explain
