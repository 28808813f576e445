#pragma once

#include <cstddef>
#include <cstdint>

namespace verbena::explain {

// What a line of a log says, whichever library printed it.
enum class Symptom : std::uint8_t {
  // The job describes itself.
  own_address,
  own_devices,
  own_gid,
  own_rank,
  node_count,
  setting,
  perftest_device,
  perftest_gid_index,
  perftest_local,
  perftest_remote,
  over_rdma,
  finished,
  harmless,

  // A job may live through these.
  port_fell,
  port_returned,
  port_inactive,
  no_library,
  no_driver,
  no_device,
  open_failed,
  no_gid,
  no_peer_memory,
  low_memlock,
  over_sockets,
  socket_channel,
  exception,

  // A request failed on the wire.
  retry_exceeded,
  never_answered,
  receiver_not_ready,
  wrong_length,
  protection_error,
  other_completion,
  device_fatal,

  // The kernel refused a call.
  register_failed,
  queue_failed,
  queue_pair_failed,
  object_failed,
  connect_failed,
  link_layers_differ,

  // The application ended by itself, or was ended from outside.
  out_of_memory,
  gpu_fault,
  misuse,
  crashed,
  killed,
  node_failed,

  // These only follow another failure.
  flushed,
  timed_out,
  peer_closed,
  unreachable,  // while the job met its peers, before any RDMA
  gave_up,
  time_limit,

  // The rest of the line decides which of the above these are.
  completion,
  async_event,
  traceback,
  exit_signal,
};

inline constexpr std::size_t kSymptomCount = static_cast<std::size_t>(Symptom::exit_signal) + 1;

constexpr bool is_fact(Symptom symptom) { return symptom <= Symptom::harmless; }
constexpr bool is_survivable(Symptom symptom) {
  return symptom >= Symptom::port_fell && symptom <= Symptom::exception;
}
// Progress after one of these shows that it did not end the job. A job may catch an exception for memory that
// ran out, register its memory in another way, or lose a socket that it does not need.
constexpr bool can_be_outlived(Symptom symptom) {
  return is_survivable(symptom) || symptom == Symptom::out_of_memory || symptom == Symptom::register_failed ||
         symptom == Symptom::peer_closed || symptom == Symptom::unreachable || symptom == Symptom::gave_up;
}
constexpr bool is_on_wire(Symptom symptom) {
  return symptom >= Symptom::retry_exceeded && symptom <= Symptom::device_fatal;
}
constexpr bool is_refusal(Symptom symptom) {
  return symptom >= Symptom::register_failed && symptom <= Symptom::link_layers_differ;
}
constexpr bool is_death(Symptom symptom) {
  return symptom == Symptom::exception ||
         (symptom >= Symptom::out_of_memory && symptom <= Symptom::node_failed);
}
constexpr bool is_follow_on(Symptom symptom) {
  return symptom >= Symptom::flushed && symptom <= Symptom::time_limit;
}

}  // namespace verbena::explain
