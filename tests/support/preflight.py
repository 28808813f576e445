"""Reading the results of `verbena check`, and a host like those of RDMA test labs."""

from support import REPO, sysfs

INVENTORY = REPO / "tests/data/preflight/inventory-1.json"
KNOWN_ISSUES = REPO / "tests/data/preflight/known-issues-1.toml"
VLANS = (43, 45, 50)


def with_status(document, *statuses):
    """{(id, subject): finding} for the findings that have one of the statuses."""
    return {(f["id"], f["subject"]): f for f in document["checks"] if f["status"] in statuses}


def failed(document):
    return with_status(document, "fail")


def amiss(document):
    return with_status(document, "fail", "warn", "unknown", "known")


def lost_link(device):
    return {sysfs.port_path(device, "state"): "1: DOWN", sysfs.port_path(device, "phys_state"): "3: Disabled"}


def vlan_host():
    """mlx5_0 has three VLANs, whose v2 GIDs are 7, 11 and 15; its second port is down on purpose."""
    files = sysfs.node(1, roce=True)
    for number, vlan in enumerate(VLANS, start=1):
        name = f"eth0.{vlan}"
        netdev = {"flags": "0x1003", "carrier": 1, "mtu": 4200, "address": "02:00:5e:00:00:00"}
        files[f"sys/class/net/{name}"] = netdev | {"uevent": "DEVTYPE=vlan"}
        files[f"sys/class/net/{name}/lower_eth0"] = sysfs.Link("sys/class/net/eth0")
        files[f"sys/class/net/eth0/upper_{name}"] = sysfs.Link(f"sys/class/net/{name}")
        local = files[sysfs.port_path("mlx5_0", "gids/0")]
        ipv4 = f"0000:0000:0000:0000:0000:ffff:cb00:71{vlan:02x}"
        for slot, gid in enumerate((local, local, ipv4, ipv4), start=4 * number):
            entry = {"gids": gid, "gid_attrs/ndevs": name}
            entry["gid_attrs/types"] = "RoCE v2" if slot % 2 else "IB/RoCE v1"
            files |= {sysfs.port_path("mlx5_0", f"{kind}/{slot}"): value for kind, value in entry.items()}
    second = {"state": "1: DOWN", "phys_state": "3: Disabled", "link_layer": "Ethernet"}
    return files | {sysfs.port_path("mlx5_0", name, port=2): value for name, value in second.items()}
