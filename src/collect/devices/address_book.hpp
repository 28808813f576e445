#pragma once

#include <map>
#include <string>
#include <vector>

#include "model/device.hpp"

namespace verbena {

// The IP addresses of every netdev in this network namespace, by name.
using AddressBook = std::map<std::string, std::vector<IpAddress>>;

// Takes the kernel's RTNL lock, and so can hang.
Result<AddressBook> read_address_book();

// Gives the port's netdevs their addresses: from the book, or else from their RoCE GIDs.
void add_addresses(const Reading<AddressBook>& book, Port& port);

}  // namespace verbena
