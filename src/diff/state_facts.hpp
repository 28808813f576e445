#pragma once

#include <vector>

#include "model/snapshot.hpp"

namespace verbena {

// The settings and states that `diff` compares, as text.
std::vector<Attribute> state_facts(const Host& host);
std::vector<Attribute> state_facts(const Device& device);
std::vector<Attribute> state_facts(const Port& port);

}  // namespace verbena
