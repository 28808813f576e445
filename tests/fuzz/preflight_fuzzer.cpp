// Inventories and known-issues files, and what the checks and `env` make of those that parse.
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "config/preflight/inventory_file.hpp"
#include "config/preflight/known_issues_file.hpp"
#include "env/job_environment.hpp"
#include "unit/check/healthy_node.hpp"

using namespace verbena;

namespace {

void require(bool holds) {
  if (!holds) std::abort();
}

void require_clear_refusal(const Error& error) {
  require(error.cause == Cause::invalid_input && !error.message.empty());
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  static const Snapshot snapshot = [] {
    test::HealthyNode node;
    node.roce(1).state = PortState::down;
    return node.snapshot();
  }();
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  if (const auto inventory = parse_inventory(bytes)) {
    require(parse_inventory(encode_inventory(*inventory)) == *inventory);
    const auto node =
        derive_node(snapshot, {.inventory = std::make_shared<Inventory>(*inventory), .for_caller = true});
    require(!judge(*node).findings.empty());
    static_cast<void>(job_environment(*node, {.nccl = true, .all_rails = true}));
  } else {
    require_clear_refusal(inventory.error());
  }
  if (const auto issues = parse_known_issues(bytes)) {
    static const std::vector<Finding> plain = test::checked(snapshot).findings;
    std::vector<Finding> findings = plain;
    apply_known_issues(snapshot, {.known_issues = *issues}, findings);
    require(findings.size() >= plain.size());
  } else {
    require_clear_refusal(issues.error());
  }
  return 0;
}
