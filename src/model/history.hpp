#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/enum_names.hpp"
#include "base/time.hpp"
#include "model/device.hpp"
#include "model/history_settings.hpp"

namespace verbena::history {

// What is recorded of each port. The names are columns of the store, and fields of JSON and CSV.
enum class Figure : std::uint8_t { transmit, receive, pause_share, transmit_wait, retransmits, errors };
inline constexpr std::array kFigures{Figure::transmit,      Figure::receive,     Figure::pause_share,
                                     Figure::transmit_wait, Figure::retransmits, Figure::errors};
inline constexpr EnumNames<Figure, kFigures.size()> kFigureNames{
    {"transmit_bytes_per_second", "receive_bytes_per_second", "pause_share", "transmit_wait_per_second",
     "retransmits_per_second", "errors_per_second"}};
inline std::string_view to_string(Figure figure) { return kFigureNames.name(figure); }

template <class T>
struct PerFigure {
  std::array<T, kFigures.size()> values{};

  T& operator[](Figure figure) { return values.at(static_cast<std::size_t>(figure)); }
  const T& operator[](Figure figure) const { return values.at(static_cast<std::size_t>(figure)); }
  bool operator==(const PerFigure&) const = default;
};

// A figure over the part of a period in which it could be read.
struct Level {
  double mean = 0;
  double peak = 0;  // of the highest single interval
  bool operator==(const Level&) const = default;
};

// The jobs that held resources, sorted. Nothing where the owners could not be read.
using Jobs = std::optional<std::vector<std::string>>;

// How far each error or transport counter rose, by its common name. Those that stood still are left out.
using Increases = std::map<std::string, std::uint64_t, std::less<>>;

// One port over a stretch of time.
struct Period {
  WallTime end;
  Duration length{};
  std::string device;
  unsigned port = 1;
  std::optional<PortState> state;  // at the end
  std::optional<double> rate_gbps;
  PerFigure<std::optional<Level>> levels;
  Jobs jobs;
  std::optional<Increases> increases;  // nothing where counters could not be read, or were not recorded
  Jobs senders;                        // those of the jobs whose queue pairs were seen to move

  WallTime start() const { return end - length; }
  bool operator==(const Period&) const = default;
};

// A queue pair and its peer, as far as the kernel tells it.
struct QueuePairEnds {
  std::uint32_t number = 0;
  std::optional<std::uint32_t> remote_number;
  std::optional<std::string> peer_address;  // with no port. Only rdma_cm's connections have one.
  bool operator==(const QueuePairEnds&) const = default;
};

// One line of the timeline.
struct Event {
  WallTime time;
  std::string kind;    // alarm, port, device, job, qp, tcp, agent or clock; a report adds peak and counter
  std::string device;  // empty for the node as a whole
  std::optional<unsigned> port;
  std::string name;   // the rule, job, figure or counter; "state", "rate" or "drops" for a port
  std::string state;  // firing, resolved, down, active, gone, started, ...
  std::string message;
  Jobs jobs;
  std::optional<double> value;  // a peak, a counter's increase, or the bytes a second over TCP
  std::optional<QueuePairEnds> queue_pair;

  bool operator==(const Event&) const = default;
};

struct Batch {
  std::vector<Event> events;
  std::vector<Period> periods;
};

}  // namespace verbena::history
