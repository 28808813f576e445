#pragma once

namespace verbena {

// Lists the members of a model type once, for whatever walks them all, such as the snapshot codec. The names
// are stored in snapshots: add to them, never rename one.
//
//   template <> struct Schema<Pkey> {
//     static void fields(auto& x, auto& field) { field("index", x.index); field("key", x.key); }
//   };
//
// An enum counts from 0, has a to_string, and names its last value:
//
//   template <> struct Schema<PortState> { static constexpr auto kLast = PortState::active; };
template <class T>
struct Schema;

}  // namespace verbena
