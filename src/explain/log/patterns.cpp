// Every message that `explain` knows. To add one, give it a row here and a sample in
// tests/data/explain/messages.txt. Match a message's stable words, and never its file or line.
#include "explain/log/patterns.hpp"

#include <algorithm>
#include <array>

namespace verbena::explain {
namespace {

using enum Symptom;

constexpr auto kPatterns = std::to_array<Pattern>({
    // UCX logs at these levels what it only tries.
    {harmless, "UCX  DEBUG "},
    {harmless, "UCX  TRACE "},
    {harmless, "UCX  DIAG  ", "ibv_reg_mr("},

    // NCCL and RCCL. A try that will be repeated is no failure yet.
    {harmless, " msec of sleep", "retrying"},
    {completion, "Got completion "},
    {gave_up, "Got CQE with error"},  // the next line has its status
    {async_event, "Got async e"},
    {async_event, "non-fatal async event"},
    {async_event, "async fatal event"},
    {link_layers_differ, "connect incompatible devices"},
    {link_layers_differ, "is incompatible with the local"},
    {link_layers_differ, "different link_layer"},
    {misuse, "collective mismatch"},
    {misuse, "Duplicate GPU detected"},
    {misuse, "Message truncated", "NCCL"},
    {no_library, "Failed to open libibverbs"},
    {no_device, "No device found", "NET/IB"},
    {open_failed, "Unable to open device"},
    {own_address, "Bootstrap : Using"},
    {own_address, "Bootstrap: Using"},
    {own_devices, "NET/IB : Using"},
    {own_rank, "Init COMPLETE"},
    {node_count, " localRanks ", "nNodes"},
    {setting, " set by environment to "},
    {over_sockets, "Using network Socket"},
    {socket_channel, "via NET/Socket"},
    {over_rdma, "Using network IB"},
    {over_rdma, "Using network Libfabric"},
    {over_rdma, "Using network AWS Libfabric"},
    {finished, "Destroy COMPLETE"},
    {finished, "Avg bus bandwidth"},
    {peer_closed, "Connection closed by remote peer"},
    {unreachable, "socketStartConnect", "NCCL WARN"},
    {unreachable, "socketPollConnect", "NCCL WARN"},

    // libfabric, and NCCL's plugin for it.
    {never_answered, "Unresponsive receiver", "handshake failed"},
    {never_answered, "Unreachable remote (never"},
    {retry_exceeded, "Unresponsive remote"},
    {peer_closed, "Connection was reset by remote peer"},
    {peer_closed, "QP does not exist or is in error state"},
    {receiver_not_ready, "Destination resource not ready"},
    {protection_error, "memory registration is invalid"},
    {retry_exceeded, "Unresponsive receiver"},
    {completion, "completed with error"},
    {register_failed, "Unable to register memory"},
    {register_failed, "Unable to register MR"},
    {queue_failed, "Couldn't open CQ"},
    {queue_failed, "Unable to create extended CQ"},
    {no_device, "No eligible providers were found"},
    {completion, "fi_cq_readerr: ", "prov_err"},
    {queue_failed, "Unable to create send CQ"},
    {register_failed, "Unable to alloc send buffer MR"},

    // UCX.
    {retry_exceeded, "Transport retry count exceeded", "", 1},
    {receiver_not_ready, "RNR retry count exceeded", "", 1},
    {wrong_length, "Local length ", "(synd"},
    {wrong_length, "Remote invalid request ", "(synd", 1},
    {protection_error, "Local protection ", "(synd"},
    {protection_error, "Remote access ", "(synd", 1},
    {protection_error, "Remote OP on ", "(synd", 1},
    {protection_error, "Remote operation error", "(synd", 1},
    {flushed, "WR flushed because"},
    {completion, "completion with error"},
    {async_event, "IB Async event on"},
    {retry_exceeded, "unhandled timeout error"},
    {queue_pair_failed, "mlx5dv_create_qp(", "failed"},
    {queue_pair_failed, "failed to create RC QP"},
    {queue_pair_failed, "failed to create UD QP"},
    {queue_pair_failed, "mlx5dv_devx_obj_create(QP)", "failed"},
    {register_failed, "mlx5dv_devx_umem_reg(", "failed"},
    {connect_failed, "error modifying QP to RT"},
    {connect_failed, "ibv_create_ah(", "failed"},
    {no_device, "not available, please use one or more of", "device"},
    {peer_closed, "Endpoint timeout"},
    {unreachable, "no active messages transport", "ERROR"},
    {exit_signal, "Caught signal "},

    // Open MPI.
    {completion, "error polling ", "CQ with status"},
    {retry_exceeded, "The InfiniBand retry count between two MPI"},
    {low_memlock, "failed to initialize while trying to", "", 10},
    {port_inactive, "there are no active ports detected", "", 6},
    {exit_signal, "exited on signal"},
    {gave_up, "An error occurred in MPI_"},
    {gave_up, "Fatal error in PMPI_"},
    {gave_up, "MPI_ABORT was invoked"},

    // Mooncake.
    {completion, "Process failed for slice"},
    {async_event, "Received context async event"},
    {register_failed, "Failed to register memory"},
    {queue_pair_failed, "Failed to create QP"},
    {queue_failed, "Failed to create completion queue"},
    {connect_failed, "Failed to modify QP"},
    {no_gid, "GID is NULL"},
    {no_gid, "No suitable GID found"},
    {port_inactive, "port not active"},
    {no_device, "No RDMA devices found"},
    {no_device, "No available RNIC"},
    {over_sockets, "Using TCP transport"},
    {own_gid, "RDMA device: ", "GID_Index"},

    // NVSHMEM, and DeepEP above it.
    {connect_failed, "INIT2RTR_QP with syndrome"},
    {timed_out, "DeepEP dispatch", "timeout,"},
    {timed_out, "DeepEP combine", "timeout,"},
    {timed_out, "DeepEP dispatch forwarder timeout"},
    {timed_out, "DeepEP timeout check failed"},
    {completion, "ibv_poll_cq failed"},
    {register_failed, "mem registration failed"},
    {no_peer_memory, "nvidia_peermem detected"},
    {no_library, "Unable to dlopen libibverbs"},
    {no_device, "Unable to initialize any transports"},
    {no_device, "no active IB device found"},

    // HCCL.
    {completion, "cqe error status"},
    {completion, "cqe err status"},
    {completion, "failed CQE status"},
    {completion, "error cqe status"},
    {retry_exceeded, "CQE(EI0013)"},
    {timed_out, "hccl fftsplus task timeout"},
    {timed_out, "Notify register times out"},
    {timed_out, "get socket timeout"},

    // perftest, and rdma-core's own examples.
    {completion, "Failed status"},
    {register_failed, "Couldn't allocate MR"},
    {register_failed, "Couldn't register MR"},
    {queue_failed, "Couldn't create CQ"},
    {queue_pair_failed, "Unable to create QP"},
    {queue_pair_failed, "Couldn't create QP"},
    {object_failed, "Couldn't allocate PD"},
    {object_failed, "Couldn't get context for"},
    {no_device, "Did not detect devices"},
    {no_device, "No IB devices found"},
    {no_device, "Unable to find the Infiniband/RoCE device"},
    {port_inactive, "Port number ", " state is "},
    {no_gid, "can't read sgid of index"},
    {no_gid, "Could not get local gid for gid index"},
    {connect_failed, "Incompatibility issue with GID types"},
    {connect_failed, "CM_EVENT_ADDR_ERROR", "error"},
    {connect_failed, "CM_EVENT_ROUTE_ERROR", "error"},
    {connect_failed, "CM_EVENT_UNREACHABLE", "error"},
    {connect_failed, "times ADDR_ERROR"},
    {unreachable, "Unable to perform rdma_client function"},
    {peer_closed, "CM_EVENT_REJECTED", "error"},
    {perftest_device, "Dual-port       :"},
    {perftest_gid_index, "GID index       :"},
    {perftest_local, "local address:", "LID", 1},
    {perftest_remote, "remote address:", "LID", 1},
    {peer_closed, "Couldn't read remote address"},
    {gave_up, "Couldn't create IB resources"},
    {gave_up, "Unable to Connect the HCA's"},

    // libibverbs, and any library that names the call.
    {no_driver, "no userspace device-specific driver found"},
    {no_driver, "couldn't load driver"},
    {no_driver, "does not support the kernel ABI"},
    {no_library, "libibverbs.so", "cannot open shared object"},
    {low_memlock, "RLIMIT_MEMLOCK is "},
    {register_failed, "ibv_reg_mr(", "failed"},
    {register_failed, "ibv_reg_mr ", "failed"},
    {register_failed, "ibv_reg_mr_iova", "failed"},
    {register_failed, "ibv_reg_dmabuf_mr", "failed"},
    {queue_failed, "ibv_create_cq", "failed"},
    {queue_failed, "ibv_create_srq", "failed"},
    {queue_pair_failed, "ibv_create_qp", "failed"},
    {object_failed, "ibv_alloc_pd", "failed"},
    {open_failed, "ibv_open_device", "failed"},
    {connect_failed, "ibv_modify_qp", "failed"},
    {low_memlock, "max locked memory", "current: "},  // UCX's hint, where no call above goes with it

    // The application, and PyTorch.
    {out_of_memory, "CUDA out of memory"},
    {out_of_memory, "HIP out of memory"},
    {out_of_memory, "NPU out of memory"},
    {out_of_memory, "OutOfMemoryError"},
    {out_of_memory, "error: out of memory"},
    {out_of_memory, "'out of memory'"},
    {out_of_memory, "std::bad_alloc"},
    {out_of_memory, "RESOURCE_EXHAUSTED: Out of memory"},
    {gpu_fault, "illegal memory access was encountered"},
    {gpu_fault, "uncorrectable ECC error"},
    {gpu_fault, "uncorrectable NVLink error"},
    {gpu_fault, "unspecified launch failure"},
    {gpu_fault, "device-side assert triggered"},
    {gpu_fault, "has fallen off the bus"},
    {timed_out, "collective operation timeout"},
    {gave_up, "DistBackendError"},
    {gave_up, "Test NCCL failure"},
    {peer_closed, "Connection reset by peer"},
    {peer_closed, "Connection closed by peer"},
    {traceback, "Traceback (most recent call last)"},
    // Where thousands of ranks write at once, the end of a traceback is far from its start.
    {exception, "RuntimeError: "},
    {exception, "ValueError: "},
    {exception, "AssertionError"},
    {exception, "FileNotFoundError: "},
    {exception, "IndexError: "},
    {exit_signal, "failed (exitcode: "},
    {crashed, "Fatal Python error: Segmentation fault"},

    // Slurm, Kubernetes, Ray and the kernel.
    {out_of_memory, "oom_kill event"},
    {out_of_memory, "oom-kill event"},
    {out_of_memory, ": Out Of Memory"},
    {out_of_memory, "ut of memory: Killed process"},
    {out_of_memory, "node running low on memory"},
    {node_failed, "DUE TO NODE FAILURE"},
    {node_failed, "Node failure on"},
    {time_limit, "DUE TO TIME LIMIT"},
    {gave_up, "CANCELLED AT "},
    {exit_signal, "srun: error: ", ": task"},
    {crashed, "Segmentation fault ", "(core dumped)"},
});

static_assert(std::ranges::all_of(kPatterns,
                                  [](const Pattern& row) { return row.anchor.size() >= kShortestAnchor; }));

}  // namespace

std::span<const Pattern> patterns() { return kPatterns; }

}  // namespace verbena::explain
