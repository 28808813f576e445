#include "store/snapshot_file.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "base/text.hpp"
#include "base/version.hpp"
#include "model/snapshot_schema.hpp"
#include "os/files.hpp"
#include "store/codec.hpp"
#include "store/sections.hpp"

namespace verbena {

// Counters are most of a snapshot, so they are one object of name and value.
template <>
struct Codec<CounterSample> {
  static void encode(JsonWriter& json, const CounterSample& sample) {
    const FieldEncoder field{json.begin_object()};
    field("time", sample.time);
    if (!sample.failures.empty()) field("failures", sample.failures);
    json.begin_object("values");
    for (const Counter& counter : sample.counters)
      verbena::encode(json.key(counter.name.text()), counter.value);
    json.end().end();
  }

  static Result<> decode(const Node& node, CounterSample& sample) {
    FieldDecoder field(node);
    field("time", sample.time);
    field("failures", sample.failures);
    VERBENA_TRY(field.status);
    const Node* values = node.find("values");
    if (values == nullptr) return {};
    VERBENA_TRY(expect_kind(*values, Node::Kind::object));
    std::vector<Counter>& counters = sample.counters.edit();
    const std::size_t count = values->items.size();
    VERBENA_TRY(DecodeBudget::spend(*values, count * sizeof(Counter) + 2 * kAllocationBytes));
    counters.reserve(count);
    for (const Node& value : values->items) {
      VERBENA_TRY(verbena::decode(value, counters.emplace_back(Counter{std::string(value.key)}).value));
    }
    if (!std::ranges::is_sorted(counters, {}, &Counter::name)) {
      std::ranges::sort(counters, {}, &Counter::name);
    }
    return {};
  }
};

namespace {

constexpr std::string_view kSnapshotKind = "verbena-snapshot";

void snapshot_fields(auto& snapshot, auto& field) {
  field("time", snapshot.time);
  field("monotonic", snapshot.monotonic);
  field("origin", snapshot.origin);
  field("host", snapshot.host);
  field("devices", snapshot.devices);
  field("discovery_problems", snapshot.discovery_problems);
  field("unseen", snapshot.unseen);
  field("sources", snapshot.sources);
  field("seen", snapshot.seen);
  field("lldp", snapshot.lldp);
  field("kernel_log", snapshot.kernel_log);
}

Result<> check_snapshot_header(const Node& document) {
  const Node* kind = document.find("kind");
  const Node* format = document.find("format");
  const auto version = format == nullptr ? std::nullopt : parse_uint(format->text);
  if (kind == nullptr || kind->text != kSnapshotKind || !version || *version == 0) {
    return invalid("not a verbena snapshot; make one with `verbena snapshot -o FILE`");
  }
  if (*version > kSnapshotFormat) {
    return invalid(
        fmt::format("a snapshot of format {}, from a newer verbena; this one reads up to format {}", *version,
                    kSnapshotFormat));
  }
  for (const std::string_view name : {"time", "monotonic", "origin", "devices"}) {
    if (document.find(name) == nullptr)
      return invalid(fmt::format("damaged snapshot: '{}' is missing", name));
  }
  return {};
}

Result<> decode_snapshot_body(const Node& document, Snapshot& snapshot) {
  const DecodeBudget budget(document);
  FieldDecoder field(document);
  snapshot_fields(snapshot, field);
  VERBENA_TRY(field.status);
  for (const auto section : {decode_resources, decode_rds, decode_caller, decode_placement, decode_pci}) {
    VERBENA_TRY(section(document, snapshot));
  }
  return {};
}

}  // namespace

std::string encode_snapshot(const Snapshot& snapshot) {
  JsonWriter json(JsonWriter::Layout::one_line);
  json.begin_object().field("format", kSnapshotFormat).field("kind", kSnapshotKind);
  json.field("written_by", program_version());
  const FieldEncoder field{json};
  snapshot_fields(snapshot, field);
  for (const auto section : {encode_resources, encode_rds, encode_caller, encode_placement, encode_pci}) {
    section(json, snapshot);
  }
  return json.finish();
}

Result<Snapshot> decode_snapshot(const Node& document) {
  VERBENA_TRY(check_snapshot_header(document));
  Snapshot snapshot{.replayed = true};
  if (const auto body = decode_snapshot_body(document, snapshot); !body) {
    return fail(body.error().within("damaged snapshot"));
  }
  return snapshot;
}

Result<Snapshot> decode_snapshot(std::string_view bytes) {
  const auto document = parse_json(bytes, kSnapshotLimits);
  if (!document) return fail(document.error().within("not a usable snapshot"));
  return decode_snapshot(*document);
}

Result<> save_snapshot(const std::string& path, const Snapshot& snapshot) {
  const std::string bytes = encode_snapshot(snapshot);
  // Never write what could not be read back. A value takes two bytes at least, so a small file is safe.
  if (bytes.size() > 2 * kSnapshotLimits.values) {
    if (const auto parsed = parse_json(bytes, kSnapshotLimits); !parsed) {
      return fail(Cause::failed, "the snapshot is too large to save (" + parsed.error().message +
                                     "); narrow it with --device");
    }
  }
  return write_file_atomically(path, bytes, 0600);
}

Result<Snapshot> load_snapshot(const std::string& path) {
  VERBENA_ASSIGN(const std::string bytes, read_input_file(path, kSnapshotLimits.bytes));
  auto snapshot = decode_snapshot(bytes);
  if (!snapshot) return fail(snapshot.error().within(path));
  return snapshot;
}

}  // namespace verbena
