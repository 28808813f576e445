"""A host's npu-smi and hccn_tool, for `verbena --npu-tools`. Their output is reconstructed.

    npus = Ascend(folder, cards=[1, 2, 5])        # a 910B; model="910C" has two chips on a card
    npus.answer(2, "-link", "link status: DOWN\\n")
    verbena("status", "--root", root, *npus.options)

Chip N has the address 198.51.100.(N + 1). Its counters step by STEPS at each -stat call.
"""

import os
import shlex
import shutil
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

STAND_IN = Path(__file__).resolve().parents[1] / "standins/ascend-tool"
HANG = "exec sleep 600"
BUSY = "hccn_tool is busy, please try again.\n"
SAMPLE_OPTIONS = ["-link", "-stat", "-link_stat", "-hw_stats"]

PAUSES = [f"mac_{way}_pfc_pri{n}_pkt_num" for way in ("tx", "rx") for n in range(8)]
IDLE = """
    mac_tx_mac_pause_num mac_rx_mac_pause_num mac_tx_bad_pkt_num mac_rx_bad_pkt_num
    mac_rx_fcs_err_pkt_num roce_rx_err_pkt_num roce_tx_err_pkt_num roce_verification_err_num
    roce_new_pkt_rty_num roce_ecn_db_num roce_cqe_num
""".split()
STEPS = dict.fromkeys(PAUSES + IDLE, 0) | {
    "mac_tx_total_oct_num": 4_000_000,
    "mac_rx_total_oct_num": 3_000_000,
    "mac_tx_total_pkt_num": 1000,
    "mac_rx_total_pkt_num": 1500,
    "mac_tx_pfc_pkt_num": 2,
    "mac_tx_pfc_pri4_pkt_num": 2,
    "mac_rx_pfc_pkt_num": 5,
    "mac_rx_pfc_pri4_pkt_num": 5,
    "roce_rx_cnp_pkt_num": 7,
    "roce_tx_cnp_pkt_num": 9,
    "roce_out_of_order_num": 3,
}
OPTICS = """optical info:
present              : present
temperature          : 51 C
vendor name          : Example Optics
Vcc                  : 3300.00 mV
Tx Power0            : 1.2500 mW
Rx Power0            : 0.5000 mW
Tx Power1            : 1.2000 mW
Rx Power1            : 0.7500 mW
Rx Los Flag          : 0x0
"""


def say(text: str, status: int = 0, stderr: bool = False) -> str:
    """The script that prints text and exits."""
    return f"printf %s {shlex.quote(text)} {'>&2' if stderr else ''}; exit {status}"


def statistics(start: int = 1_000_000) -> str:
    """The script for -stat: each counter is its step times (start + the number of the call)."""
    lines = "".join(f"{key}:$(({step} * ({start} + count)))\n" for key, step in STEPS.items())
    return f'printf %s "packet statistics:\n{lines}"; exit 0'


def link_history(chip: int, downs: int) -> str:
    fields = {"link up count": downs + 1, "link down count": downs, "link change records": "NA"}
    return "".join(f"[devid {chip}]{key:20}: {value}\n" for key, value in fields.items())


def pci_address(chip: int) -> str:
    return f"0000:{0xA0 + chip:02x}:00.0"


@dataclass(frozen=True)
class Call:
    name: str  # hccn_tool_-i_3_-link_-g
    pid: int
    start_s: float
    end_s: float | None

    @property
    def chip(self) -> int | None:
        return int(self.name.split("_")[3]) if self.name.startswith("hccn_tool") else None

    @property
    def option(self) -> str:
        return self.name.split("_", 4)[4].split("_-g")[0]


class Ascend:
    def __init__(
        self, folder: Path, cards: Iterable[int] = (0, 1), model: str = "910B3", delay_s: float = 0
    ) -> None:
        self.folder = folder
        self.model = model
        self.options = ["--npu-tools", str(folder)]
        self.chips: list[int] = []
        for name in ("answers", "faults", "counts"):
            (folder / name).mkdir(parents=True)
        (folder / "log").touch()
        (folder / "before").write_text(f"sleep {delay_s}\n" if delay_s else "")
        for name in ("npu-smi", "hccn_tool"):
            shutil.copy(STAND_IN, folder / name)
        self.set_cards(cards)

    def set_cards(self, cards: Iterable[int], pids: Iterable[int] = ()) -> None:
        """Makes these the cards that exist, with pids as the processes on the first chip."""
        per_card = 2 if self.model == "910C" else 1
        rows = [(card, n, card * per_card + n) for card in cards for n in range(per_card)]
        before, self.chips = self.chips, [chip for _, _, chip in rows]
        for card, index, chip in rows:
            if chip not in before:
                self._add_chip(card, index, chip)
        self._script("answers", "npu-smi_info", say(self._table(rows, pids)))
        self._script("answers", "npu-smi_info_-m", say(self._map(rows)))
        self._script("answers", "npu-smi_info_-l", say(self._card_list(rows, per_card)))
        for chip in set(before) - set(self.chips):
            for path in self.folder.glob(f"answers/hccn_tool_-i_{chip}_*"):
                path.unlink()

    def answer(self, chip: int, option: str, text: str, status: int = 0, stderr: bool = False) -> None:
        self._script("answers", self._hccn(chip, option), say(text, status, stderr))

    def fault(self, where: str | int | tuple[int, str], script: str | None) -> None:
        """Runs script before the answers of a tool or call ("npu-smi_info"), a chip, or (chip, option).

        The script has $count, the number of this call. None takes the fault away.
        """
        name = self._hccn(*where) if isinstance(where, tuple) else where
        self._script("faults", f"chip{name}" if isinstance(name, int) else name, script or "")

    def calls(self) -> list[Call]:
        """Every call so far, in the order of starting."""
        events = self.events()
        ends = {pid: time_s for kind, pid, time_s, _ in events if kind == "end"}
        return [Call(name, pid, time_s, ends.get(pid)) for kind, pid, time_s, name in events if kind == "start"]

    def events(self) -> list[tuple[str, int, float, str]]:
        lines = (self.folder / "log").read_text().split("\n")[:-1]
        return [(kind, int(pid), float(now), name) for kind, pid, now, name in map(str.split, lines)]

    def asked(self, chip: int) -> list[str]:
        """The hccn_tool options that the chip was asked, in order."""
        return [call.option for call in self.calls() if call.chip == chip]

    @staticmethod
    def _hccn(chip: int, option: str) -> str:
        return f"hccn_tool_-i_{chip}_{option}_-g" + ("_status" if option == "-dcqcn" else "")

    def _script(self, kind: str, name: str, script: str) -> None:
        (self.folder / "new").write_text(script + "\n")
        os.replace(self.folder / "new", self.folder / kind / name)

    def _add_chip(self, card: int, index: int, chip: int) -> None:
        active = {"pd_active": 2, "mr_active": 30 + chip, "cq_active": 4, "qp_active": 100 + chip, "aeqe": 0}
        texts = {
            "-link": "link status: UP\n",
            "-link_stat": link_history(chip, 0),
            "-hw_stats": "".join(f"[devid {chip}] {key}: {value}\n" for key, value in active.items()),
            "-ip": f"ipaddr:198.51.100.{chip + 1}\nnetmask:255.255.255.0\n",
            "-mac": f"mac addr: 02:00:5e:10:00:{chip:02x}\n",
            "-mtu": "mtu:8192\n",
            "-speed": "Speed: 200000 Mb/s\n",
            "-udp": "udp_port:50123\nstatus:custom\n",
            "-net_health": "net health status: Success\n",
            "-dcqcn": "dcqcn enable status:   enable\ndcqcn enable alg_mode: 0\n",
            "-pfc": "PFC configuration:\npriority   0 1 2 3 4 5 6 7\nenabled    0 0 0 0 1 0 0 0\n",
            "-optical": OPTICS,
        }
        for option, text in texts.items():
            self.answer(chip, option, text)
        self._script("answers", self._hccn(chip, "-stat"), statistics())
        fields = {"NPU ID": card, "Serial Number": f"SN{card:04}", "Software Version": "25.2.0"}
        fields |= {"Firmware Version": "7.7.0.1.231", "PCIe Bus Info": pci_address(chip).upper()}
        board = say("".join(f"\t{key:31}: {value}\n" for key, value in fields.items()))
        self._script("answers", f"npu-smi_info_-t_board_-i_{card}_-c_{index}", board)
        if index == 0:
            self._script("answers", f"npu-smi_info_-t_board_-i_{card}", board)

    def _table(self, rows: list[tuple[int, int, int]], pids: Iterable[int]) -> str:
        paired = self.model == "910C"
        rule = "+" + "=" * 27 + "+" + "=" * 15 + "+" + "=" * 21 + "+\n"

        def row(left: str, middle: object, right: str) -> str:
            return f"| {left:26}| {middle!s:14}| {right:20}|\n"

        text = rule + row("NPU   Name", "Health", "Power(W)")
        text += row("Chip  Phy-ID" if paired else "Chip", "Bus-Id", "HBM-Usage(MB)") + rule
        for card, index, chip in rows:
            text += row(f"{card:<6}{'Ascend910' if paired else self.model}", "OK", "90.0")
            text += row(f"{index:<6}{chip if paired else ''}", pci_address(chip).upper(), "0 / 65536") + rule
        text += row("NPU     Chip", "Process id", "Process name") + rule
        return text + "".join(row(f"{rows[0][0]:<8}0", pid, "train") for pid in pids) + rule

    def _map(self, rows: list[tuple[int, int, int]]) -> str:
        paired = self.model == "910C"
        lines: list[list[object]] = [["NPU ID", "Chip ID", "Chip Logic ID", "Chip Phy-ID", "Chip Name"]]
        for logic_id, (card, index, chip) in enumerate(rows):
            lines.append([card, index, logic_id, chip, "Ascend910" if paired else f"Ascend {self.model}"])
            if index == int(paired):
                lines.append([card, index + 1, "-", "-", "Mcu"])
        kept = [line if paired else line[:3] + line[4:] for line in lines]
        return "".join("\t" + "".join(f"{cell!s:31}" for cell in line) + "\n" for line in kept)

    @staticmethod
    def _card_list(rows: list[tuple[int, int, int]], per_card: int) -> str:
        cards = [card for card, index, _ in rows if index == 0]
        entries = (f"\n\t{'NPU ID':31}: {card}\n\t{'Chip Count':31}: {per_card}\n" for card in cards)
        return f"\t{'Total Count':31}: {len(cards)}\n" + "".join(entries)


def driver_files(chips: Iterable[int]) -> dict[str, object]:
    """What the driver shows of these chips, for support.sysfs.write_tree."""
    files: dict[str, object] = {"dev/davinci_manager": ""}
    for chip in chips:
        bound = f"sys/bus/pci/drivers/devdrv_device_driver/{pci_address(chip)}"
        files |= pci_files(chip) | {bound: {}, f"dev/davinci{chip}": ""}
    return files


def pci_files(chip: int, serial: bytes = bytes(range(1, 9))) -> dict[str, object]:
    """The chip's PCI function, for support.sysfs.write_tree."""
    # One other capability comes first, so that the list has to be followed.
    config = bytes(256) + (0x14010001).to_bytes(4, "little") + bytes(60)
    config += (0x00010003).to_bytes(4, "little") + serial if serial else b""
    files: dict[str, object] = {"vendor": "0x19e5", "device": "0xd802", "numa_node": 0}
    files["config"] = config.ljust(4096, b"\0")
    for kind in ("current", "max"):
        files |= {f"{kind}_link_speed": "16.0 GT/s PCIe", f"{kind}_link_width": 16}
    return {f"sys/bus/pci/devices/{pci_address(chip)}": files}
