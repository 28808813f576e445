#include "explain/log/fields.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <csignal>
#include <utility>

#include "base/text.hpp"
#include "base/units.hpp"
#include "explain/log/words.hpp"

namespace verbena::explain {
namespace {

template <class T, std::size_t N>
using Wordings = std::array<std::pair<std::string_view, T>, N>;

template <class T, std::size_t N>
std::optional<T> first_worded(const Wordings<T, N>& wordings, std::string_view text) {
  const auto found =
      std::ranges::find_if(wordings, [text](const auto& row) { return mentions(text, row.first); });
  return found == wordings.end() ? std::nullopt : std::optional(found->second);
}

// By enum ibv_wc_status.
Symptom symptom_of_status(unsigned status) {
  switch (status) {
    case 0: return Symptom::harmless;
    case 1:
    case 9: return Symptom::wrong_length;
    case 4:
    case 10:
    case 11: return Symptom::protection_error;
    case 5: return Symptom::flushed;
    case 12: return Symptom::retry_exceeded;
    case 13: return Symptom::receiver_not_ready;
    default: return Symptom::other_completion;
  }
}

Symptom completion_symptom(std::string_view line) {
  // HCCL's runtime prints the hardware's own code, in which 0x15 is a timeout.
  if (const auto status =
          number_after(line, {"status=", "with error ", "status number ", "status[", "status ", "status: "}))
    return *status == 0x15 && mentions(line, "0x15") ? Symptom::retry_exceeded : symptom_of_status(*status);
  static constexpr Wordings<unsigned, 19> kNames{{{"WR_FLUSH_ERR", 5},
                                                  {"lushed", 5},
                                                  {"Operation canceled", 5},
                                                  {"RNR", 13},
                                                  {"not ready", 13},
                                                  {"RETRY_EXC_ERR", 12},
                                                  {"retry counter exceeded", 12},
                                                  {"LOC_LEN_ERR", 1},
                                                  {"local length error", 1},
                                                  {"REM_INV_REQ_ERR", 9},
                                                  {"remote invalid request", 9},
                                                  {"LOC_PROT_ERR", 4},
                                                  {"local protection error", 4},
                                                  {"REM_ACCESS_ERR", 10},
                                                  {"remote access error", 10},
                                                  {"REM_OP_ERR", 11},
                                                  {"remote operation error", 11},
                                                  {"Connection timed out", 12},
                                                  {"No route to host", 12}}};
  const auto status = first_worded(kNames, line);
  return status ? symptom_of_status(*status) : Symptom::other_completion;
}

Symptom async_symptom(std::string_view line) {
  static constexpr Wordings<Symptom, 12> kEvents{{{"port error", Symptom::port_fell},
                                                  {"PORT_ERR", Symptom::port_fell},
                                                  {"port active", Symptom::port_returned},
                                                  {"PORT_ACTIVE", Symptom::port_returned},
                                                  {"local catastrophic error", Symptom::device_fatal},
                                                  {"DEVICE_FATAL", Symptom::device_fatal},
                                                  {"access violation", Symptom::wrong_length},
                                                  {"invalid request", Symptom::wrong_length},
                                                  {"work queue catastrophic", Symptom::flushed},
                                                  {"QP_FATAL", Symptom::flushed},
                                                  {"CQ error", Symptom::other_completion},
                                                  {"CQ_ERR", Symptom::other_completion}}};
  return first_worded(kEvents, line).value_or(Symptom::harmless);
}

// A process aborts itself, and is told to end, after some other failure.
Symptom exit_symptom(std::string_view line) {
  const auto number = number_after(line, {"exitcode: -", "signal "}).value_or(0);
  if (number == SIGKILL || line.ends_with(": Killed")) return Symptom::killed;
  const bool crashed = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL ||
                       mentions_any(line, {": Segmentation fault", ": Bus error",
                                           ": Floating point exception", ": Illegal instruction"});
  return crashed ? Symptom::crashed : Symptom::gave_up;
}

int errno_of(std::string_view message) {
  static constexpr Wordings<int, 13> kErrors{{{"Cannot allocate memory", ENOMEM},
                                              {"Resource temporarily unavailable", EAGAIN},
                                              {"Bad address", EFAULT},
                                              {"Connection timed out", ETIMEDOUT},
                                              {"Network is unreachable", ENETUNREACH},
                                              {"No route to host", EHOSTUNREACH},
                                              {"No such device", ENODEV},
                                              {"No data available", ENODATA},
                                              {"Invalid argument", EINVAL},
                                              {"Operation not permitted", EPERM},
                                              {"Permission denied", EACCES},
                                              {"No space left on device", ENOSPC},
                                              {"Too many open files", EMFILE}}};
  if (const auto error = first_worded(kErrors, message)) return *error;
  // NVSHMEM's status is an errno only for a call that returns one.
  const auto number = mentions(message, "ibv_modify_qp")
                          ? number_after(message, {"non-zero status: "})
                          : number_after(message, {"errno ", "error=", "RC: -"});
  return number && *number < 200 ? static_cast<int>(*number) : 0;
}

// "mlx5_3", "mlx5_3:1" or "mlx5_3/1". Every driver's names have a digit, and so do those that sites choose.
bool read_device(End& end, std::string_view text) {
  const std::string_view name = leading_name(text);
  if (name.find_first_of("0123456789") == std::string_view::npos || leading_number(name)) return false;
  if (text.substr(name.size()).starts_with('(')) return false;  // a function's
  end.device = name;
  text.remove_prefix(name.size());
  if (text.starts_with(':') || text.starts_with('/')) end.port = leading_number(text.substr(1));
  return true;
}

void read_local_end(End& end, std::string_view message) {
  for (const std::string_view label :
       {" hca ", "on dev ", "local_nic: ", "for context ", "Local device:", "RDMA device: ", "NET/IB : ",
        "NET/IB: ", "UCX  ERROR ", " on ", "evice ", "context for "}) {
    if (read_device(end, after(message, label))) break;
  }
  if (const auto chip = number_after(message, {"deviceId["})) end.device = "npu" + std::to_string(*chip);
  if (!end.port) end.port = number_after(message, {"on port ", "Port number "});
  end.gid = address_after(message, {"localGid", "local GID ", "My EFA addr: fi_addr_efa://[", "localIP["});
  if (end.gid.empty())
    end.gid = address_after(after(message.substr(0, message.find("remoteIP")), "localInfo{"), {"deviceIp["});
  if (end.gid.empty()) end.gid = address_after(after(message, "Local information:"), {"device IP "});
  end.gid_index =
      number_after(message, {"local GID index ", "sgid_index=", "GID_Index ", "gid index ", "of index "});
}

void read_peer_end(End& end, std::string_view message) {
  end.host = host_after(message, {"from peer ", "remote peer ", "peer_nic: ", " to: ", "remoteIP{server[",
                                  "Peer information: server "});
  end.gid = address_after(message, {"remoteGids", "remoteGid", "remote GID ", "dgid=", " dgid ",
                                    "Peer EFA addr: fi_addr_efa://[", "remoteIP:["});
  if (end.gid.empty()) end.gid = address_after(after(message, "remoteIP{"), {"deviceIp["});
  if (end.gid.empty()) end.gid = address_after(after(message, "Peer information:"), {"device IP "});
  end.lid = number_after(message, {"rlid ", "dlid="});
  // RoCE has no LID, and UCX puts a UDP port in its place.
  if (end.lid == 0U || end.lid >= 0xc000U) end.lid.reset();
  read_device(end, after(after(message, "peer_nic: "), "@"));
  if (const auto chip = number_after(after(message, "remoteIP{"), {"deviceId["}))
    end.device = "npu" + std::to_string(*chip);
}

std::optional<std::uint64_t> printed_memlock(std::string_view message) {
  if (const auto kib = number_after(message, {"(current: "}); kib && mentions(message, "kbytes"))
    return *kib * kKiB;
  return number_after(message, {"Memlock limit:", "RLIMIT_MEMLOCK is "});
}

// A launcher speaks of another node than its own.
std::string named_host(const LogEvent& event, std::string_view message) {
  if (message.starts_with("srun: error: ") && mentions(message, ": task"))
    return host_after(message, {"srun: error: "});
  if (event.symptom == Symptom::node_failed) return host_after(message, {"Node failure on "});
  if (mentions(message, "CQ with status")) return host_after(message, {" from "});
  if (mentions(message, "exited on signal")) return host_after(message, {" on node "});
  return host_after(message, {"Local host:"});
}

}  // namespace

Symptom settle_symptom(Symptom symptom, std::string_view line) {
  switch (symptom) {
    case Symptom::completion: return completion_symptom(line);
    case Symptom::async_event: return async_symptom(line);
    case Symptom::exit_signal: return exit_symptom(line);
    default: return symptom;
  }
}

std::optional<Symptom> exception_symptom(std::string_view message) {
  const std::string_view name = leading_name(message);
  const std::string_view rest = message.substr(name.size());
  if (!(name.ends_with("Error") || name.ends_with("Exception") || name == "KeyboardInterrupt") ||
      !(trim(rest).empty() || rest.starts_with(':') || rest.starts_with('('))) {
    return {};
  }
  if (name == "MemoryError") return Symptom::out_of_memory;
  if (mentions_any(to_lower(rest), {"no route to host", "network is unreachable", "client socket has"}))
    return Symptom::unreachable;
  // These pass on the failure of a library, a peer or a child.
  const bool follows =
      mentions_any(name, {"Dist", "ChildFailed", "Signal", "Interrupt", "Connection", "BrokenPipe", "Timeout",
                          "Rendezvous", "ActorDied", "RayActor", "RayTask", "CalledProcess", "ProcessExited",
                          "ProcessRaised", "EOF", "EngineDead", "KVTransfer"}) ||
      mentions_any(to_lower(rest),
                   {"nccl", "rccl", "hccl", "gloo", "ucx", "nvshmem", "mooncake", "nixl", "deepep", "rdma",
                    "by peer", "broken pipe", "timed out", "timeout", "communicator",
                    "acl stream synchronize", "mpi_err_", "kvcache from", "transport endpoint"});
  return follows ? Symptom::gave_up : Symptom::exception;
}

void read_fields(LogEvent& event, std::string_view message) {
  if (std::string host = named_host(event, message); !host.empty()) event.speaker = {std::move(host)};
  if (is_death(event.symptom) || event.symptom > Symptom::peer_closed || event.symptom == Symptom::timed_out)
    return;
  if (event.speaker.address.empty())
    event.speaker.address = address_after(message, {"localInfo{server[", "Local information: server "});
  read_local_end(event.local, message);
  read_peer_end(event.peer, message);
  if (is_on_wire(event.symptom)) return;
  event.error = errno_of(message);
  event.memlock_bytes = printed_memlock(message);
}

bool is_progress(std::string_view line) {
  if (line.size() > 1000 || mentions_any(line, {"NCCL", "UCX", "rror", "File \"", "srun:", "slurmstepd"}))
    return false;
  const std::string lower = to_lower(line);
  return mentions_any(lower, {"it/s", "s/it", "tokens/s", "token/s", "samples/s"}) ||
         number_after(lower, {"step ", "step:", "step=", "iteration ", "iter ", "iter:", "epoch ",
                              "epoch:", "loss ", "loss:", "loss=", "loss':"}) ||
         (mentions(lower, " float ") && mentions(lower, " sum "));
}

}  // namespace verbena::explain
