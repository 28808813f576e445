"""Trees of files for `verbena --root`, written as flat dictionaries of path to content."""

import os
from dataclasses import dataclass
from pathlib import Path

COUNTERS = """
    excessive_buffer_overrun_errors link_downed link_error_recovery local_link_integrity_errors
    multicast_rcv_packets multicast_xmit_packets port_rcv_constraint_errors port_rcv_data
    port_rcv_errors port_rcv_packets port_rcv_remote_physical_errors port_rcv_switch_relay_errors
    port_xmit_constraint_errors port_xmit_data port_xmit_discards port_xmit_packets port_xmit_wait
    symbol_error unicast_rcv_packets unicast_xmit_packets VL15_dropped
""".split()
HW_COUNTERS = """
    duplicate_request implied_nak_seq_err local_ack_timeout_err np_cnp_sent
    np_ecn_marked_roce_packets out_of_buffer out_of_sequence packet_seq_err req_cqe_error
    req_cqe_flush_error req_remote_access_errors req_remote_invalid_request
    req_transport_retries_exceeded resp_cqe_error resp_cqe_flush_error resp_local_length_error
    resp_remote_access_errors rnr_nak_retry_err roce_adp_retrans rp_cnp_handled rp_cnp_ignored
    rx_atomic_requests rx_read_requests rx_write_requests
""".split()


@dataclass(frozen=True)
class Link:
    """A symbolic link. The target is given from the tree's root, and written relative."""

    target: str


def write_tree(root: Path | str, files: dict[str, object]) -> Path:
    """Adds to the tree at root, and returns root.

    A value is text or a number (a newline is added, as sysfs does), bytes (kept exactly), a Link,
    a dictionary (a folder), or None (no such file). Files are rewritten in place, so a reader
    that keeps one open sees the new value, and never an empty file.
    """
    root = Path(root)
    _write(root, root, files)
    return root


def _write(root: Path, path: Path, content: object) -> None:
    if isinstance(content, dict):
        path.mkdir(parents=True, exist_ok=True)
        for name, child in content.items():
            _write(root, path / name, child)
        return
    path.parent.mkdir(parents=True, exist_ok=True)
    if content is None:
        path.unlink(missing_ok=True)
    elif isinstance(content, Link):
        path.unlink(missing_ok=True)
        path.symlink_to(os.path.relpath(root.resolve() / content.target, path.parent.resolve()))
    else:
        _overwrite(path, content if isinstance(content, bytes) else f"{content}\n".encode())


def _overwrite(path, data):
    descriptor = os.open(path, os.O_WRONLY | os.O_CREAT, 0o644)
    try:
        os.write(descriptor, data.ljust(os.fstat(descriptor).st_size, b"\n"))
        os.ftruncate(descriptor, len(data))
    finally:
        os.close(descriptor)


def port_path(device, file="", port=1):
    """port_path("mlx5_0", "counters/port_xmit_data")"""
    return f"sys/class/infiniband/{device}/ports/{port}/{file}"


def _under(folder, files):
    return {f"{folder}/{name}": content for name, content in files.items()}


def _guid(index):
    return f"0200:5eff:fe00:{index + 1:04x}"


def _port(index, roce):
    files = {
        "state": "4: ACTIVE",
        "phys_state": "5: LinkUp",
        "rate": "400 Gb/sec (4X NDR)",
        "link_layer": "Ethernet" if roce else "InfiniBand",
        "lid": hex(0 if roce else index + 2),
        "sm_lid": hex(0 if roce else 1),
        "pkeys/0": "0xffff",
        "gids/0": f"fe80:0000:0000:0000:{_guid(index)}",
        "gid_attrs/types/0": "IB/RoCE v1",
        "hw_counters/lifespan": 10,
    }
    if roce:
        ipv4 = f"0000:0000:0000:0000:0000:ffff:c633:64{(index + 1) % 256:02x}"
        for slot, gid in enumerate((files["gids/0"], files["gids/0"], ipv4, ipv4)):
            files[f"gids/{slot}"] = gid
            files[f"gid_attrs/types/{slot}"] = "RoCE v2" if slot % 2 else "IB/RoCE v1"
            files[f"gid_attrs/ndevs/{slot}"] = f"eth{index}"
    files |= _under("counters", dict.fromkeys(COUNTERS, 0))
    return files | _under("hw_counters", dict.fromkeys(HW_COUNTERS, 0))


def _netdev(index, pci):
    name = f"eth{index}"
    files = {"operstate": "up", "carrier": 1, "flags": "0x1003", "mtu": 4200, "speed": 400000}
    files |= {"ifindex": index + 2, "type": 1, "dev_port": 0, "device": Link(pci)}
    files["address"] = f"02:00:5e:00:{index // 256:02x}:{index % 256:02x}"
    return _under(f"sys/class/net/{name}", files) | {f"{pci}/net/{name}": {}}


def nic(index, roce=False, numa_node=0):
    """A healthy ConnectX-7 named mlx5_INDEX, with one 400 Gb/s port and all counters at 0."""
    address = f"{index // 200:04x}:{0x10 + index % 200:02x}:00.0"
    pci = f"sys/devices/pci{address[:7]}/{address}"
    function = {"vendor": "0x15b3", "device": "0x1021", "class": "0x020000" if roce else "0x020700"}
    function |= {"numa_node": numa_node, "driver": Link("sys/bus/pci/drivers/mlx5_core")}
    function |= {"subsystem": Link("sys/bus/pci"), "local_cpulist": "8-15" if numa_node else "0-7"}
    function["uevent"] = f"DRIVER=mlx5_core\nPCI_ID=15B3:1021\nPCI_SLOT_NAME={address}"
    for kind in ("current", "max"):
        function |= {f"{kind}_link_speed": "32.0 GT/s PCIe", f"{kind}_link_width": 16}
    device = {"fw_ver": "28.41.1000", "hca_type": "MT4129", "board_id": "MT_0000000838"}
    device |= {"node_type": "1: CA", "node_guid": _guid(index), "sys_image_guid": _guid(index)}
    device |= {"device": Link(pci), **_under("ports/1", _port(index, roce))}
    return {
        "sys/bus/pci/drivers/mlx5_core": {},
        f"sys/bus/pci/devices/{address}": Link(pci),
        **_under(pci, function),
        **_under(f"sys/class/infiniband/mlx5_{index}", device),
        **(_netdev(index, pci) if roce else {}),
    }


def node(nics=8, roce=False, hostname="gpu001"):
    """A healthy host that has been up for a day, with its NICs spread over two NUMA nodes."""
    files = {
        "proc/sys/kernel/hostname": hostname,
        "proc/sys/kernel/osrelease": "6.1.0-30-amd64",
        "proc/sys/kernel/random/boot_id": "5f0c1c1e-6a52-4c0b-9d55-000000000001",
        "proc/cmdline": "root=/dev/sda1 ro iommu=pt",
        "proc/uptime": "86400.00 1000000.00",
        "etc/os-release": 'PRETTY_NAME="Debian GNU/Linux 12 (bookworm)"\nID=debian',
        "sys/devices/system/cpu/online": "0-15",
        "sys/devices/system/node/node0/cpulist": "0-7",
        "sys/devices/system/node/node1/cpulist": "8-15",
    }
    for index in range(nics):
        files |= nic(index, roce, numa_node=2 * index // nics)
    return files
