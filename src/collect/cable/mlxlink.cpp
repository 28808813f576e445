#include "collect/cable/mlxlink.hpp"

#include <unistd.h>

#include <algorithm>

#include "base/document.hpp"
#include "base/text.hpp"
#include "os/find_program.hpp"

namespace verbena {
namespace {

const Node* mlxlink_member(const Node* parent, std::string_view name) {
  return parent != nullptr ? parent->find(name) : nullptr;
}

// Empty for "N/A".
std::string mlxlink_text(const Node* section, std::string_view name) {
  const Node* found = mlxlink_member(section, name);
  return found == nullptr || found->text == "N/A" ? "" : std::string(trim(found->text));
}

// "3.5,3.2 [-9.9..7]": a value for each lane, and then the alarm limits.
struct MlxlinkGauge {
  explicit MlxlinkGauge(std::string_view text) {
    constexpr std::size_t kMostLanes = 8;
    for (std::string_view list = take_until(text, '['); !list.empty() && values.size() < kMostLanes;)
      values.push_back(parse_double(take_until(list, ',')));
    const std::size_t dots = text.find("..");
    if (dots == std::string_view::npos || !text.ends_with(']')) return;
    const auto low = parse_double(text.substr(0, dots));
    const auto high = parse_double(text.substr(dots + 2, text.size() - dots - 3));
    if (low && high > low) limits = {high, low};
  }

  std::optional<double> at(std::size_t lane) const {
    return lane < values.size() ? values[lane] : std::nullopt;
  }

  std::vector<std::optional<double>> values;
  ModuleLimits limits;
};

Reading<Transceiver> mlxlink_module(const Node* info) {
  // An optical cable has the type "Active cable (active copper / optics)".
  const bool is_copper = to_lower(mlxlink_text(info, "Cable Type")).starts_with("passive copper") ||
                         to_lower(mlxlink_text(info, "Cable Technology")).find("copper") != std::string::npos;
  Transceiver module{mlxlink_text(info, "Vendor Name"), mlxlink_text(info, "Vendor Part Number"),
                     mlxlink_text(info, "Vendor Serial Number"), is_copper};
  if (module.vendor.empty() && module.serial.empty())
    return Error{Cause::unsupported, "mlxlink finds no module, so the cage may be empty"};
  if (module.is_copper || mlxlink_text(info, "Digital Diagnostic Monitoring") == "No") return module;
  const MlxlinkGauge heat(mlxlink_text(info, "Temperature [C]"));
  const MlxlinkGauge rx(mlxlink_text(info, "Rx Power Current [dBm]"));
  const MlxlinkGauge tx(mlxlink_text(info, "Tx Power Current [dBm]"));
  module.celsius = heat.at(0);
  module.celsius_limits = heat.limits;
  module.rx_limits = rx.limits;
  module.tx_limits = tx.limits;
  for (unsigned lane = 0; lane < std::max(rx.values.size(), tx.values.size()); ++lane) {
    if (rx.at(lane) || tx.at(lane)) module.lanes.push_back({lane + 1, rx.at(lane), tx.at(lane)});
  }
  return module;
}

// Such as "Standard_RS-FEC - (544,514)", "Standard LL RS-FEC - RS(271,257)" and "Firecode FEC".
Reading<std::string> mlxlink_fec_mode(const std::string& name) {
  const auto says = [&name](std::string_view word) { return name.find(word) != std::string::npos; };
  const std::string mode = says("No FEC")     ? "off"
                           : says("Firecode") ? "baser"
                           : says("LL")       ? "llrs"
                           : says("RS")       ? "rs"
                                              : "";
  if (mode.empty()) return Error{Cause::unsupported, "mlxlink names no FEC mode"};
  return mode;
}

}  // namespace

Result<Cable> parse_mlxlink(std::string_view json) {
  const auto document = parse_json(valid_utf8(json));
  if (!document) return fail(Cause::malformed, "mlxlink printed " + quoted_text(trim(json)));
  const Node* output = mlxlink_member(document->find("result"), "output");
  if (output == nullptr) {
    const std::string message = mlxlink_text(document->find("status"), "message").substr(0, 200);
    return fail(message.find("not supported") != std::string::npos ? Cause::unsupported : Cause::failed,
                "mlxlink: " + message);
  }
  Cable cable{.module = mlxlink_module(output->find("Module Info")),
              .fec_mode = mlxlink_fec_mode(mlxlink_text(output->find("Operational Info"), "FEC"))};
  // It writes 15E-255 for no errors.
  const auto ber =
      parse_double(mlxlink_text(output->find("Physical Counters and BER Info"), "Raw Physical BER"));
  if (ber && *ber >= 0 && *ber <= 1) cable.ber_since_clear = *ber < 1e-100 ? 0 : *ber;
  const Node* trouble = output->find("Troubleshooting Info");
  const std::string advice = mlxlink_text(trouble, "Recommendation");
  if (!advice.empty() && mlxlink_text(trouble, "Status Opcode") != "0") cable.down_reason = advice;
  return cable;
}

Result<Cable> ask_mlxlink(SubprocessRunner& runner, const std::string& device, unsigned port,
                          Duration timeout) {
  VERBENA_ASSIGN(const std::string program, find_program("mlxlink"));
  if (geteuid() != 0) return fail(Cause::denied, "only root can read this module, through mlxlink");
  std::vector<std::string> arguments{"-d", device, "-m", "-c", "--json"};
  if (port > 1) arguments.insert(arguments.end(), {"-p", std::to_string(port)});
  VERBENA_ASSIGN(const auto output, runner.run({program, arguments, timeout}));
  return parse_mlxlink(output.out.empty() ? output.err : output.out);
}

}  // namespace verbena
