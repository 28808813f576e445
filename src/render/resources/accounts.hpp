#pragma once

#include <string>

#include "base/json_writer.hpp"
#include "derive/resources/growth.hpp"
#include "derive/resources/listing.hpp"
#include "render/table.hpp"

namespace verbena {

struct Activity;

// What `res` shows.
struct AccountsView {
  const Accounts& accounts;
  WallTime time;
  const Growth* growth = nullptr;  // null leaves growth out
  OwnerFilter filter;
  const Activity* activity = nullptr;  // null where resources were not read
};

std::string render_accounts(const AccountsView& view, const Style& style);
std::string accounts_json(const AccountsView& view, JsonWriter::Layout layout);

// `res --list`. The accounts give the problems.
std::string render_listing(const std::vector<DeviceListing>& listings, ResourceKind kind,
                           const Accounts& accounts, const Style& style);
std::string listing_json(const std::vector<DeviceListing>& listings, ResourceKind kind,
                         const Accounts& accounts);

}  // namespace verbena
