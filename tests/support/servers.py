"""GPU servers for `verbena --root`, laid out as their makers' reference designs and public reports have them."""

import itertools
import struct
from dataclasses import dataclass

from support import sysfs
from support.sysfs import Link


@dataclass(frozen=True)
class Model:
    name: str
    pci_id: str
    gbps: int
    layer: str = "InfiniBand"
    gts: int = 32
    lanes: int = 16
    driver: str = "mlx5_core"
    prefix: str = "mlx5_"
    board: str = ""


CX6_IB = Model("MT4123", "15b3:101b", 200, gts=16)
CX6_DX = Model("MT4125", "15b3:101d", 100, "Ethernet", gts=16)
CX6_LX = Model("MT4127", "15b3:101f", 25, "Ethernet", gts=16, lanes=8)
CX7_IB = Model("MT4129", "15b3:1021", 400, board="MT_0000000838")
CX7_ROCE = Model("MT4129", "15b3:1021", 400, "Ethernet", board="MT_0000000838")
CX7_STORAGE = Model("MT4129", "15b3:1021", 200, "Ethernet", board="MT_0000000834")
CX7_NVLINK = Model("MT4129", "15b3:1021", 100, gts=8, lanes=2)
CX8_IB = Model("MT4131", "15b3:1023", 800, gts=64)
BLUEFIELD_3 = Model("MT41692", "15b3:a2dc", 200, "Ethernet")
THOR_2 = Model("0x1760", "14e4:1760", 400, "Ethernet", driver="bnxt_en", prefix="bnxt_re")
E810 = Model("", "8086:1592", 100, "Ethernet", gts=16, driver="ice", prefix="irdma")
EFA = Model("", "1d0f:efa1", 100, "Unknown", gts=16, driver="efa", prefix="rdmap")

_LINK_LOCAL = "fe80:0000:0000:0000:0200:5eff:fe00:{:04x}"
_NO_GID = ":".join(["0000"] * 8)


def vpd(**fields):
    """Vital product data: the name, then the read-only keywords."""
    body = b"".join(key.encode() + bytes([len(text)]) + text.encode() for key, text in fields.items())
    return b"\x82\x03\x00NIC\x90" + struct.pack("<H", len(body)) + body + b"\x78"


class Nic:
    """One PCI function, its RDMA device and its netdev. Each method gives it back, so that calls chain."""

    def __init__(self, server, folder, model, name):
        self.server, self.folder, self.model, self.name = server, folder, model, name
        self.address = folder.rpartition("/")[2]
        self.number = next(server.serial)
        self.netdev = f"net{self.number}"
        self.port = f"{name}/1"
        self.device = f"{folder}/infiniband/{name}"
        guid = f"0200:5eff:fe00:{self.number:04x}"
        facts = {"fw_ver": "28.43.2026", "hca_type": model.name or None, "board_id": model.board or None}
        facts |= {"node_type": "1: CA", "node_guid": guid, "sys_image_guid": guid, "device": Link(folder)}
        self.put(self.device, facts).put("sys/class/infiniband", {name: Link(self.device)})
        counters = dict.fromkeys(sysfs.COUNTERS, 0)
        self.set(link_layer=model.layer, lid="0x7", sm_lid="0x1", state="4: ACTIVE", phys_state="5: LinkUp")
        self.set(**{f"counters/{key}": 0 for key in counters}, **{"pkeys/0": "0xffff"}).rate(model.gbps)
        self.gid(0, _LINK_LOCAL.format(self.number), "IB/RoCE v1")
        if model.layer == "Ethernet":
            net = {"flags": "0x1003", "carrier": 1, "mtu": 4200, "speed": model.gbps * 1000, "device": Link(folder)}
            self.net(**net, address=f"02:00:5e:00:{1 + self.number // 256:02x}:{self.number % 256:02x}").put(folder, {f"net/{self.netdev}": {}})
            self.gid(1, _LINK_LOCAL.format(self.number)).ipv4(f"10.{self.number % 256}.{self.number // 256}.1")

    def put(self, folder, files):
        self.server.files |= {f"{folder}/{name}": content for name, content in files.items()}
        return self

    def drop(self, prefix):
        self.server.files = {path: it for path, it in self.server.files.items() if not path.startswith(prefix)}
        return self

    def set(self, **files):
        return self.put(f"{self.device}/ports/1", files)

    def net(self, **files):
        return self.put(f"sys/class/net/{self.netdev}", files)

    def rate(self, gbps):
        return self.set(rate=f"{gbps} Gb/sec (4X NDR)")

    def gid(self, index, value, kind="RoCE v2"):
        netdev = self.netdev if self.model.layer == "Ethernet" and value != _NO_GID else None
        return self.set(**{f"gids/{index}": value, f"gid_attrs/types/{index}": kind, f"gid_attrs/ndevs/{index}": netdev})

    def ipv4(self, address):
        """None takes it away."""
        digits = address and bytes(map(int, address.split("."))).hex(":", 2)
        value = f"0000:0000:0000:0000:0000:ffff:{digits}" if address else _NO_GID
        return self.gid(2, value, "IB/RoCE v1").gid(3, value)

    def down(self):
        self.set(state="1: DOWN", phys_state="2: Polling").rate(10)
        return self.net(carrier=0, speed=-1) if self.model.layer == "Ethernet" else self

    def uncabled(self):
        return self.down().ipv4(None) if self.model.layer == "Ethernet" else self.down()

    def died(self):
        return self.down().set(**{"counters/link_downed": 1, "counters/port_xmit_data": 10**12})

    def without_roce(self):
        return self.drop(f"{self.device}/ports/1/gid").set(gids={})

    def without_device(self, driver=None):
        self.drop(f"{self.folder}/infiniband").drop(f"{self.folder}/net").drop(f"sys/class/net/{self.netdev}/")
        del self.server.files[f"sys/class/infiniband/{self.name}"]
        return self.put(self.folder, {"driver": Link(f"sys/bus/pci/drivers/{driver}") if driver else None})

    def default_route(self, netdev=None):
        head = "Iface\tDestination\tGateway\tFlags\tRefCnt\tUse\tMetric\tMask\tMTU\tWindow\tIRTT"
        return self.put("proc/net", {"route": f"{head}\n{netdev or self.netdev}\t00000000\tFE00000A\t0003\t0\t0\t100\t00000000\t0\t0\t0"})

    def vf(self, number):
        folder = self.server.function(f"{self.folder[:-4]}{1 + number // 8:02x}.{number % 8}", self.model.pci_id, 0x020000)
        self.put(self.folder, {f"virtfn{number}": Link(folder)})
        links = {"physfn": Link(self.folder), "driver": Link(f"sys/bus/pci/drivers/{self.model.driver}")}
        return self.server.nic_on(folder, self.model).put(folder, links)

    def subfunction(self, number):
        folder = f"{self.folder}/mlx5_core.sf.{number + 1}"
        return self.server.nic_on(folder, self.model).put(folder, {"sfnum": number})

    def in_pod(self):
        self.drop(f"sys/class/net/{self.netdev}/").drop(f"{self.folder}/net/").put(self.folder, {"net": {}})
        return self.drop(f"{self.device}/ports/1/gid_attrs/ndevs/")


class Server:
    """A place is the folder of a root port or of a switch's downstream port."""

    def __init__(self):
        self.files = sysfs.node(0) | {"sys/module/nvidia_peermem": {}, "sys/class/net/lo/mtu": 65536}
        self.files |= {"sys/class/infiniband": {}, "sys/kernel/iommu_groups": {}}
        self.serial = itertools.count(1)
        self._buses = itertools.count(1)
        self._names = itertools.count()
        self.rails = []

    def function(self, folder, pci_id, pci_class, driver=None, gts=None, lanes=16, **more):
        vendor, device = pci_id.split(":")
        files = {"vendor": f"0x{vendor}", "device": f"0x{device}", "class": f"0x{pci_class:06x}", "numa_node": 0, **more}
        files |= {"subsystem": Link("sys/bus/pci"), "driver": driver and Link(f"sys/bus/pci/drivers/{driver}")}
        for kind in ("current", "max") if gts else ():
            files |= {f"{kind}_link_speed": f"{gts}.0 GT/s PCIe", f"{kind}_link_width": lanes}
        self.files |= {f"{folder}/{name}": content for name, content in files.items()}
        self.files[f"sys/bus/pci/devices/{folder.rpartition('/')[2]}"] = Link(folder)
        self.files[f"sys/bus/pci/drivers/{driver}"] = {}
        return folder

    def _below(self, place):
        return f"{place}/0000:{next(self._buses):02x}:00.0"

    def _bridge(self, folder, pci_id, acs=0, is_root_port=False):
        config = bytearray(4096)
        config[0x34], config[0x40], config[0x42] = 0x40, 0x10, 0x42 if is_root_port else 0x62
        struct.pack_into("<HHHH", config, 0x100, 0x0D, 1, 0x5F, acs)
        return self.function(folder, pci_id, 0x060400, "pcieport", 64, config=bytes(config))

    def slot(self, pci_id="8086:352a"):
        bus = next(self._buses)
        return self._bridge(f"sys/devices/pci0000:{bus:02x}/0000:{bus:02x}:01.0", pci_id, 0x1D, True)

    def switch(self, *acs, slot=None):
        """Gives a downstream port for each ACS control word."""
        upstream = self._bridge(self._below(slot or self.slot()), "1000:c030")
        bus = next(self._buses)
        return [self._bridge(f"{upstream}/0000:{bus:02x}:{i:02x}.0", "1000:c030", word) for i, word in enumerate(acs)]

    def gpu(self, place, pci_id="10de:2330", driver="nvidia", pci_class=0x030200):
        return self.function(self._below(place), pci_id, pci_class, driver, 32)

    def dma_function(self, place):
        return self.function(self._below(place), "15b3:2100", 0x080100, "mlx5_ib", 64)

    def nic_on(self, folder, model, name=None):
        return Nic(self, folder, model, name or f"{model.prefix}{next(self._names)}")

    def card(self, model, functions=1, place=None):
        first = self._below(place or self.slot())
        pci_class = 0x020700 if model.layer == "InfiniBand" else 0x020000
        link = (model.driver, model.gts, model.lanes)
        folders = [self.function(f"{first[:-1]}{i}", model.pci_id, pci_class, *link) for i in range(functions)]
        return [self.nic_on(folder, model) for folder in folders]

    def gpus_with_rails(self, model, count=8, functions=1, **gpu):
        """Each GPU shares a switch with one card. Gives the cards, and a spare place on each switch."""
        cards, spare = [], []
        for _ in range(count):
            places = self.switch(0, 0, 0)
            self.gpu(places[0], **gpu)
            cards.append(self.card(model, functions, places[1]))
            spare.append(places[2])
        self.rails += [card[0] for card in cards]
        return cards, spare

    def bond(self, members, mode="802.3ad 4"):
        """With 802.3ad the card aggregates RoCE, and has one RDMA device."""
        names = " ".join(nic.netdev for nic in members)
        files = {"flags": "0x1403", "carrier": 1, "mtu": 4200, "bonding/slaves": names, "bonding/mode": mode}
        first, aggregated = members[0], mode.startswith("802.3ad")
        first.put("sys/class/net/bond0", files | {f"lower_{nic.netdev}": Link(f"sys/class/net/{nic.netdev}") for nic in members})
        for nic in members:
            state = "active" if aggregated or nic is first else "backup"
            nic.net(master=Link("sys/class/net/bond0"), **{"bonding_slave/state": state, "bonding_slave/mii_status": "up"})
        first.set(**{f"gid_attrs/ndevs/{index}": "bond0" for index in range(0 if aggregated else 2, 4)})
        for nic in members[1:]:
            nic.ipv4(None)
            if aggregated:
                nic.drop(f"{nic.folder}/infiniband")
                del self.files[f"sys/class/infiniband/{nic.name}"]


def dgx_a100():
    """Eight HDR rails, and two storage cards whose first port is InfiniBand and whose second is not cabled."""
    server = Server()
    server.gpus_with_rails(CX6_IB, pci_id="10de:20b0")
    server.storage = []
    for _ in range(2):
        first, second = server.card(CX6_IB, 2)
        server.storage.append(first)
        second.uncabled()
    return server


def dgx_h100():
    """Eight NDR rails, and two Ethernet cards for storage and in-band management."""
    server = Server()
    server.gpus_with_rails(CX7_IB)
    server.front = server.card(CX7_STORAGE, 2) + server.card(CX7_STORAGE, 2)
    server.front[1].default_route()
    return server


def hgx_b200():
    """As a DGX H100, with a BlueField in front and the card that manages the NVLink switches."""
    server = Server()
    server.gpus_with_rails(CX7_IB, pci_id="10de:2901")
    server.front = server.card(BLUEFIELD_3, 2)
    server.front[0].default_route()
    server.nvlink = server.card(CX7_NVLINK, 4)
    server.nvlink[0].put(server.nvlink[0].folder, {"vpd": vpd(SN="MT24", VA="MLX:MN=MLNX:SMDL=SW_MNG")})
    return server


def hgx_roce():
    """Eight RoCE rails; a slower card for the front end shares the first GPU's switch."""
    server = Server()
    _, spare = server.gpus_with_rails(CX7_ROCE)
    server.front = server.card(CX6_DX, 2, spare[0])
    server.front[0].default_route()
    server.front[1].uncabled()
    return server


def crowded(vfs, pods):
    """Eight RoCE rails whose VFs have mlx5's counters too. Each pod has one of the VFs open."""
    server = Server()
    server.gpus_with_rails(CX7_ROCE)
    functions = [server.rails[n % 8].vf(n // 8) for n in range(vfs)]
    for nic in server.rails + functions:
        nic.set(**{f"hw_counters/{name}": 0 for name in sysfs.HW_COUNTERS})
    for n, vf in enumerate(functions[:pods]):
        uid = f"7d1c2b3a-1111-4222-8333-{n:012}"
        vf.in_pod().put("var/log/pods", {f"ml_trainer-{n}_{uid}": {}})
        vf.put(f"sys/fs/cgroup/kubepods/pod{uid}", {"rdma.current": f"{vf.name} hca_handle=1 hca_object=9"})
    return server


def mi300x():
    """Eight Broadcom rails, and an Intel card for the front end."""
    server = Server()
    server.gpus_with_rails(THOR_2, pci_id="1002:74a1", driver="amdgpu", pci_class=0x120000)
    server.front = server.card(E810, 2)
    server.front[0].default_route()
    server.front[1].uncabled()
    return server


def gb300(dma_acs=0x19, gpu_acs=0x15):
    """Each of four GPUs shares a switch with a ConnectX-8's DMA function, and not with its port."""
    server = Server()
    for _ in range(4):
        dma, gpu = server.switch(dma_acs, gpu_acs, slot=server.slot("10de:22b1"))
        server.dma_function(dma)
        server.gpu(gpu, "10de:31c2")
        server.rails += server.card(CX8_IB, place=server.switch(0x1D, slot=server.slot("10de:22b2"))[0])
    server.front = server.card(BLUEFIELD_3, 2)
    server.front[0].default_route()
    return server


def cloud_efa():
    """Four EFA devices on each GPU's switch."""
    server = Server()
    server.files |= {"sys/module/efa_nv_peermem": {}}
    del server.files["sys/module/nvidia_peermem"]
    for _ in range(2):
        gpu, *places = server.switch(0, 0, 0, 0, 0)
        server.gpu(gpu)
        server.rails += [server.card(EFA, place=place)[0] for place in places]
    return server


def cpu_node():
    """One InfiniBand card with one port cabled, and the board's own Ethernet."""
    server = Server()
    first, second = server.card(CX6_IB, 2)
    server.rails = [first]
    second.uncabled()
    server.front = server.card(CX6_LX, 2)
    server.front[0].default_route()
    server.front[1].uncabled()
    return server


DESIGNS = (dgx_a100, dgx_h100, hgx_b200, hgx_roce, mi300x, gb300, cloud_efa, cpu_node)
