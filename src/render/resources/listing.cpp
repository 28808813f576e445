#include <fmt/core.h>

#include <variant>

#include "render/resources/accounts.hpp"
#include "render/resources/parts.hpp"

namespace verbena {
namespace {

using namespace resource_parts;

using ObjectFact = std::variant<std::optional<std::uint64_t>, std::string>;  // an empty text is none

// One column of the table, and one member of the JSON.
struct ObjectColumn {
  const char* heading;
  const char* name;
  ObjectFact (*fact)(const ListedObject&);
};

template <auto Member>
ObjectFact object_fact(const ListedObject& listed) {
  return std::optional<std::uint64_t>(listed.object->*Member);
}

template <auto Member>
ObjectFact endpoint_fact(const ListedObject& listed) {
  const Endpoint none;
  const auto& value = (listed.object->endpoint ? *listed.object->endpoint : none).*Member;
  if constexpr (requires { value.has_value(); }) {
    return std::optional<std::uint64_t>(value);
  } else {
    return value;
  }
}

template <auto Member>
ObjectFact address_fact(const ListedObject& listed) {
  const bool listens = listed.addresses != nullptr && listed.addresses->state == "listen";
  if (listed.addresses == nullptr || (listens && Member == &Endpoint::remote_address)) return std::string();
  return listed.addresses->*Member;
}

std::vector<ObjectColumn> object_columns(ResourceKind kind) {
  const ObjectColumn id{">ID", "id", object_fact<&ResourceObject::id>};
  const ObjectColumn context{">CTX", "ctx", object_fact<&ResourceObject::parent>};
  const ObjectColumn pd{">PD", "pd", object_fact<&ResourceObject::parent>};
  const ObjectColumn port{">PORT", "port", endpoint_fact<&Endpoint::port>};
  const ObjectColumn number{">QPN", "qp_number", endpoint_fact<&Endpoint::qp_number>};
  const ObjectColumn remote{">REMOTE QPN", "remote_qp_number", endpoint_fact<&Endpoint::remote_qp_number>};
  const ObjectColumn type{"TYPE", "type", endpoint_fact<&Endpoint::type>};
  const ObjectColumn state{"STATE", "state", endpoint_fact<&Endpoint::state>};
  const ObjectColumn local{"LOCAL", "local_address", address_fact<&Endpoint::local_address>};
  const ObjectColumn peer{"PEER", "peer_address", address_fact<&Endpoint::remote_address>};
  switch (kind) {
    case ResourceKind::pd: return {id, context};
    case ResourceKind::cq: return {id, context, {">ENTRIES", "entries", object_fact<&ResourceObject::size>}};
    case ResourceKind::qp: return {port, number, remote, type, state, pd, local, peer};
    case ResourceKind::cm_id: return {id, port, number, state, local, peer};
    case ResourceKind::mr: return {id, pd, {">BYTES", "bytes", object_fact<&ResourceObject::size>}};
    case ResourceKind::srq: return {id, type, pd};
    case ResourceKind::ctx: break;
  }
  return {id};
}

Cell fact_cell(const ObjectFact& fact) {
  if (const auto* text = std::get_if<std::string>(&fact)) return text_cell(*text);
  const auto& number = std::get<0>(fact);
  return number ? Cell(std::to_string(*number)) : none_cell();
}

void write_fact(JsonWriter& json, const ObjectFact& fact) {
  if (const auto* text = std::get_if<std::string>(&fact)) {
    text->empty() ? json.null() : json.value(*text);
  } else {
    json.value(std::get<0>(fact));
  }
}

template <class Convert>
auto for_each_owner(const DeviceListing& listing, const Convert& convert) {
  std::vector<decltype(convert(Owner()))> converted;
  converted.reserve(listing.device->holdings->owners.size());
  for (const Owner& owner : listing.device->holdings->owners) converted.push_back(convert(owner));
  return converted;
}

}  // namespace

std::string render_listing(const std::vector<DeviceListing>& listings, ResourceKind kind,
                           const Accounts& accounts, const Style& style) {
  const auto columns = object_columns(kind);
  std::vector<std::string> headings{"DEVICE"};
  for (const ObjectColumn& column : columns) headings.emplace_back(column.heading);
  headings.insert(headings.end(), {"OWNER", ">PID", "JOB"});
  Table table(headings);
  for (const DeviceListing& listing : listings) {
    const auto owners = for_each_owner(listing, owner_cells);
    for (const ListedObject& listed : listing.objects) {
      Row row{listing.device->name};
      for (const ObjectColumn& column : columns) row.push_back(fact_cell(column.fact(listed)));
      row.insert(row.end(), owners[listed.object->owner].begin(), owners[listed.object->owner].end());
      table.add(std::move(row));
    }
  }
  return (table.empty() ? fmt::format("No {} was found.\n", to_string(kind)) : table.render(style)) +
         render_problems(accounts.problems, style);
}

std::string listing_json(const std::vector<DeviceListing>& listings, ResourceKind kind,
                         const Accounts& accounts) {
  const auto columns = object_columns(kind);
  JsonWriter json;
  json.begin_document().field("kind", kind).field("incomplete", accounts.incomplete).begin_array("objects");
  for (const DeviceListing& listing : listings) {
    const auto jobs = for_each_owner(listing, [](const Owner& owner) { return owner.job(); });
    for (const ListedObject& listed : listing.objects) {
      json.begin_object().field("device", listing.device->name);
      for (const ObjectColumn& column : columns) write_fact(json.key(column.name), column.fact(listed));
      write_identity(json, listing.device->holdings->owners[listed.object->owner],
                     jobs[listed.object->owner]);
      json.end();
    }
  }
  write_problems(json.end(), accounts.problems);
  return json.finish();
}

}  // namespace verbena
