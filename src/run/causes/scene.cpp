#include "run/causes/scene.hpp"

#include <algorithm>
#include <array>

#include "os/root.hpp"
#include "trials/routes.hpp"

namespace verbena::run {

const explain::PortRecord* Scene::find_port(const std::string& device, std::optional<unsigned> number) const {
  const auto found = std::ranges::find_if(state.ports, [&](const explain::PortRecord& port) {
    return port.device == device && port.number == number;
  });
  return found == state.ports.end() ? nullptr : &*found;
}

bool Scene::lacks_route(const Gid& source, const std::string& peer) const {
  const IpAddress target{peer};
  return source.type.is(GidType::roce_v2) && source.netdev && !source.is_link_local() && !peer.empty() &&
         peer != "::" && !target.is_link_local() && source.is_ipv4() != target.is_ipv6() &&
         !has_route(source, peer);
}

Scene live_scene(explain::StateRecord state) {
  const auto exists = [](const char* path) { return Root().exists(path); };
  const auto has_route = [](const Gid& source, const std::string& peer) {
    const Rail rail{.addresses = {{*source.netdev, {source.address()}}}};
    return probe::find_route(rail, {peer}, std::chrono::seconds(5)).has_value();
  };
  return {.state = std::move(state),
          .has_gpus =
              std::ranges::any_of(std::array{"/dev/nvidiactl", "/dev/kfd", "/dev/davinci_manager"}, exists),
          .has_route = has_route};
}

}  // namespace verbena::run
