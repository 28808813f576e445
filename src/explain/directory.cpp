#include "explain/directory.hpp"

#include <algorithm>

#include "explain/log/words.hpp"

namespace verbena::explain {
namespace {

template <class Key>
void enter(std::map<Key, Place>& places, const Key& key, const Place& place) {
  Place& known = places.try_emplace(key, place).first->second;
  if (known.node != place.node) known = {};
}

template <class Map, class Key>
typename Map::mapped_type look_up(const Map& map, const Key& key) {
  const auto found = map.find(key);
  return found == map.end() ? typename Map::mapped_type() : found->second;
}

bool has_header(const LogFile& file) {
  return !file.local.device.empty() || !file.local.gid.empty() || file.local.lid;
}

End completed(End end, const End& header) {
  if (end.device.empty()) end.device = header.device;
  if (end.gid.empty()) end.gid = header.gid;
  if (!end.gid_index) end.gid_index = header.gid_index;
  if (!end.lid) end.lid = header.lid;
  return end;
}

}  // namespace

Directory::Directory(const Inquiry& inquiry) : log_(inquiry.log) {
  for (const NodeRecord& node : inquiry.nodes) add(node);
  const auto is_node = [&inquiry](const std::string& name) {
    return std::ranges::count(inquiry.nodes, name, &NodeRecord::name) > 0;
  };
  for (const auto& [address, place] : log_.addresses) {
    const std::string owner = look_up(addresses_, address).node;
    if (!owner.empty() && !place.node.empty() && owner != place.node && !is_node(place.node))
      nodes_by_pod_.try_emplace(place.node, owner);
  }
  for (const auto& [address, place] : log_.addresses)
    addresses_.try_emplace(address, Place{node_of(place.node), place.device, place.port});
  // perftest's header goes to standard output and its errors do not, so the two may be in different files.
  if (std::ranges::count_if(log_.files, has_header) == 1)
    only_header_ = &*std::ranges::find_if(log_.files, has_header);
}

void Directory::add(const NodeRecord& node) {
  if (node.state) {
    for (const PortRecord& port : node.state->ports) {
      const Place place{node.name, port.device, port.number};
      for (const Gid& gid : port.gids.value_or(std::vector<Gid>())) enter(addresses_, gid.address(), place);
      for (const IpAddress& ip : port.addresses) enter(addresses_, ip.address, place);
      if (port.lid) enter(lids_, *port.lid, place);
    }
  }
  if (!node.history) return;
  for (const history::PortAddresses& port : node.history->addresses) {
    const Place place{node.name, port.device, port.port};
    for (const std::string& address : port.addresses) enter(addresses_, address, place);
    if (port.lid) enter(lids_, *port.lid, place);
  }
}

std::string Directory::node_of(const std::string& host) const {
  std::string node = look_up(nodes_by_pod_, host);
  if (node.empty() && is_address(host)) node = look_up(addresses_, host).node;
  return node.empty() ? host : node;
}

Place Directory::find(const End& end) const {
  const Place by_gid = look_up(addresses_, end.gid);
  return by_gid.node.empty() && end.lid ? look_up(lids_, *end.lid) : by_gid;
}

End Directory::local_end(const LogEvent& event) const {
  return completed(event.local, (only_header_ != nullptr ? *only_header_ : log_.files[event.file]).local);
}

End Directory::peer_end(const LogEvent& event) const {
  return completed(event.peer, (only_header_ != nullptr ? *only_header_ : log_.files[event.file]).peer);
}

std::string Directory::host_of(const LogEvent& event) const {
  const Speaker& who = event.speaker;
  const LogFile& file = log_.files[event.file];
  std::string host = who.host.empty() ? who.address : who.host;
  if (host.empty() && who.rank) host = look_up(log_.ranks, *who.rank);
  if (host.empty() && who.task) host = look_up(log_.tasks, *who.task);
  if (host.empty() && who.task && !who.rank) host = look_up(log_.ranks, *who.task);
  // In a launcher's log, the only host to have spoken need not be that of another task.
  if (host.empty() && (!who.task || log_.tasks.empty())) host = file.only_host;
  return host.empty() ? file.host : host;
}

Place Directory::local_place(const LogEvent& event) const {
  const End end = local_end(event);
  const Place owner = find(end);
  Place place{node_of(host_of(event)), end.device, end.port};
  if (place.node.empty()) place.node = owner.node;
  if (place.node.empty()) place.node = look_up(addresses_, log_.files[event.file].own_gid).node;
  return !owner.device.empty() && place.fits(owner)
             ? Place{owner.node, owner.device, owner.port ? owner.port : end.port}
             : place;
}

Place Directory::peer_place(const LogEvent& event) const {
  const End end = peer_end(event);
  if (Place owner = find(end); !owner.node.empty()) return owner;
  // The host's address is the one on which the job met, and says nothing of the rail.
  return {end.host.empty() ? end.gid : node_of(end.host), end.device, end.port};
}

}  // namespace verbena::explain
