// Inventories and known-issues files, and what the checks and `env` make of those that parse.
#include <cstdint>
#include <cstdlib>
#include <string_view>

#include "config/preflight/inventory_file.hpp"
#include "config/preflight/known_issues_file.hpp"
#include "faults/job_environment.hpp"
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
    require(!run_checks(snapshot, {.inventory = &*inventory}).empty());
    static_cast<void>(job_environment(snapshot, *inventory, {.nccl = true, .all_rails = true}));
  } else {
    require_clear_refusal(inventory.error());
  }
  if (const auto issues = parse_known_issues(bytes)) {
    static const std::vector<Finding> plain = run_checks(snapshot);
    std::vector<Finding> findings = plain;
    apply_known_issues(*issues, snapshot, {}, findings);
    require(findings.size() >= plain.size());
  } else {
    require_clear_refusal(issues.error());
  }
  return 0;
}
