"""`verbena inventory` and `verbena env`."""

import json

import pytest

from support import sysfs
from support.hang import hung
from support.preflight import INVENTORY, amiss, failed, lost_link, vlan_host
from support.processes import run
from support.sysfs import port_path


def evaluated(exports, shell="sh", cwd=None):
    """The variables that a real shell has once it has run the exports."""
    output = run("env", "-i", shell, "-c", 'eval "$1"; /usr/bin/env -0', "-", exports, cwd=cwd).stdout
    return dict(entry.split("=", 1) for entry in output.split("\0") if entry)


@pytest.fixture
def env(verbena, make_root):
    root = make_root(vlan_host())
    return lambda *options: evaluated(verbena("env", "--root", root, *options).stdout)


def test_a_good_nodes_inventory_finds_a_siblings_faults(verbena, make_root, tmp_path):
    good, path = make_root(sysfs.node(4, roce=True)), tmp_path / "good.json"
    verbena("inventory", "--root", good, "-o", path)
    assert amiss(verbena.json("check", "--root", good, "--expect", path)) == {}
    sibling = sysfs.node(3, roce=True, hostname="gpu002") | {
        "sys/class/net/eth0/address": "02:00:5e:00:01:00",
        port_path("mlx5_0", "rate"): "800 Gb/sec (4X XDR)",
        port_path("mlx5_1", "rate"): "200 Gb/sec (4X HDR)",
        "sys/class/infiniband/mlx5_2/fw_ver": "28.39.2048",
    }
    found = amiss(verbena.json("check", "--root", make_root(sibling), "--expect", path, status=1))
    assert set(found) == {("port.rate", "mlx5_1/1"), ("firmware.match", "mlx5_2"), ("port.state", "mlx5_3/1")}


def test_an_inventory_has_the_labs_shape(verbena, make_root):
    root = make_root(vlan_host())
    done = verbena("inventory", "--root", root)
    assert "mlx5_0/2 is down" in done.stderr
    (adapter,) = json.loads(done.stdout)["hcas"]
    (port,) = adapter["devices"]
    assert (adapter["driver"], adapter["pci_slot"]) == ("mlx5", "10:00.0")
    assert (port["hca_id"], port["port"], port["transport"], port["hca_rate"]) == ("mlx5_0", "1", "roce", "400 Gb/sec")
    assert port["networks"][1] == {"net": "roce.43", "device_id": "eth0.43", "ip": "203.0.113.43"}
    portable = verbena("inventory", "--root", root, "--portable").stdout
    for key in ('"full_hostname"', '"mac"', '"guid"', '"ip"'):
        assert key in done.stdout and key not in portable


def lab_inventory(path, driver="mlx5", **changes):
    """As the generator of the OpenFabrics Alliance's lab describes an InfiniBand port."""
    gid = "fe80:0000:0000:0000:0200:5eff:fe00:0001"
    port = {"hca_id": "mlx5_0", "port": "1", "hca_rate": "400", "port_guid": gid, "transport": "infiniband"}
    port["mac"] = bytes.fromhex(gid.replace(":", "")).hex(":")
    port["networks"] = [{"net": "ib0", "ip": "198.51.100.1 198.51.100.10", "device_id": ""}, {"net": "", "device_id": ""}]
    adapter = {"name": "", "name_short": "CX7", "pci_slot": ":", "driver": driver, "devices": [port | changes]}
    path.write_text(json.dumps({"full_hostname": "gpu001.example.org", "ci_enabled": "yes", "hcas": [adapter]}))
    return path


def test_the_labs_inventories_load_as_they_are_and_hold_the_node_to_its_guid(verbena, make_root, tmp_path):
    def faults(status=0, **changes):
        path = lab_inventory(tmp_path / "lab.json", **changes)
        return set(amiss(verbena.json("check", "--root", root, "--expect", path, status=status)))

    root, other = make_root(sysfs.node(1)), "fe80:0000:0000:0000:0200:5eff:fe00:0099"
    assert faults() == faults(hca_rate="0") == faults(hca_rate="", port_guid="", mac="") == set()
    assert faults(port_guid="0200:5e00:0001:0000:0000:0000:0000:0000") == set(), "iWARP's GID holds no GUID"
    assert faults(port_guid=other, mac="") == faults(port_guid="", mac=other) == {("inventory.match", "mlx5_0/1")}
    path = lab_inventory(tmp_path / "lab.json", port_guid=other)
    assert "two GUIDs" in verbena("check", "--root", root, "--expect", path, status=2).stderr
    exports = verbena("env", "--root", root, "--expect", lab_inventory(path), "--network", "ib0").stdout
    assert evaluated(exports)["HCA_ABRV"] == "CX7"


@pytest.mark.parametrize("theirs, module", [("i40iw", "i40e"), ("qib", "ib_qib"), ("ocrdma", "be2net"), ("qedr", "qede")])
def test_the_labs_names_for_drivers_match_the_kernels(verbena, make_root, tmp_path, theirs, module):
    driver = {"sys/devices/pci0000:10/0000:10:00.0/driver": sysfs.Link(f"sys/bus/pci/drivers/{module}")}
    options = ["--root", make_root(sysfs.node(1) | driver), "--only", "inventory.match", "--expect"]
    verbena("check", *options, lab_inventory(tmp_path / "lab.json", theirs))
    verbena("check", *options, lab_inventory(tmp_path / "lab.json", "mlx5"), status=1)


def test_no_inventory_is_written_from_a_node_that_cannot_be_read(verbena, make_root, tmp_path):
    root, path = make_root(sysfs.node(2)), tmp_path / "good.json"
    path.write_text("as before")
    with hung(root / port_path("mlx5_1", "state")):
        assert "mlx5_1" in verbena("inventory", "--root", root, "--timeout", "1s", "-o", path, status=1).stderr
    verbena("inventory", "--root", make_root({"sys": {}}), "-o", path, status=1)
    assert path.read_text() == "as before"


def test_a_misspelt_key_gets_its_line(verbena, eight_nics, tmp_path):
    path = tmp_path / "typo.json"
    path.write_text(INVENTORY.read_text().replace("hca_rate", "hca_rat"))
    for command in ("check", "env"):
        done = verbena(command, "--root", eight_nics, "--expect", path, status=2)
        assert f"{path}: line 19: hca_rat: unknown key; did you mean 'hca_rate'?" in done.stderr


def test_the_least_inventory_demands_its_ports(verbena, make_root, tmp_path):
    path = tmp_path / "least.json"
    path.write_text('{"hcas": [{"devices": [{"hca_id": "mlx5_1"}]}]}')
    root = make_root(sysfs.node(2) | lost_link("mlx5_1"))
    verbena("check", "--root", root)
    assert ("port.state", "mlx5_1/1") in failed(verbena.json("check", "--root", root, "--expect", path, status=1))
    done = verbena("env", "--root", root, "--expect", path, "--driver", "mlx5")
    assert evaluated(done.stdout)["HCA_ID"] == "mlx5_1" and "not active" in done.stderr


def test_the_first_entry_gives_every_export(env):
    exports = {
        "RDMA_DRIVER": "mlx5",
        "RDMA_NETWORK": "roce",
        "HCA_ID": "mlx5_0",
        "HCA_RATE": "400",
        "HCA_ABRV": "EX400",
        "DEVICE_ID": "eth0",
        "DEVICE_MAC": "02:00:5e:00:00:00",
        "DEVICE_PORT": "1",
        "PORT_GUID": "0200:5eff:fe00:0001",
        "RDMA_IPV4": "198.51.100.1",
        "RDMA_IPV6": "fe80::200:5eff:fe00:1",
        "RDMA_GID_INDEX": "3",
    }
    assert env("--expect", INVENTORY).items() >= exports.items()
    assert env().items() >= (exports | {"HCA_ABRV": "MT4129"}).items()


@pytest.mark.parametrize("source", [[], ["--expect", INVENTORY]], ids=["live", "inventory"])
def test_each_vlan_has_its_own_gid_index(env, source):
    for vlan, index in ((43, "7"), (45, "11"), (50, "15")):
        found = env(*source, "--driver", "MLX5_core", "--network", f"roce.{vlan}", "--for", "nccl", "--for", "ucx")
        assert (found["DEVICE_ID"], found["RDMA_IPV4"]) == (f"eth0.{vlan}", f"203.0.113.{vlan}")
        assert found["RDMA_GID_INDEX"] == found["NCCL_IB_GID_INDEX"] == found["UCX_IB_GID_INDEX"] == index
        assert (found["NCCL_IB_HCA"], found["UCX_NET_DEVICES"]) == ("=mlx5_0:1", "mlx5_0:1")


def test_all_rails_give_settings_that_check_accepts(verbena, make_root):
    root = make_root(sysfs.node(3, roce=True))
    variables = verbena.json("env", "--root", root, "--for", "nccl", "--all-rails", "--exclude", "mlx5_1")["variables"]
    assert variables["NCCL_IB_HCA"] == "=mlx5_0:1,mlx5_2:1" and "NCCL_IB_GID_INDEX" not in variables
    document = verbena.json("check", "--root", root, "--only", "job.devices", env=variables)
    assert [f["status"] for f in document["checks"]] == ["pass"]


def test_infiniband_needs_no_gid_index(verbena, eight_nics):
    variables = verbena.json("env", "--root", eight_nics, "--for", "nccl")["variables"]
    assert (variables["RDMA_NETWORK"], variables["RDMA_IPV4"]) == ("ib", None)
    assert "NCCL_IB_GID_INDEX" not in variables


def test_no_match_lists_the_choices(verbena, make_root):
    done = verbena("env", "--root", make_root(vlan_host()), "--driver", "bnxt", status=2)
    assert not done.stdout and "'bnxt'" in done.stderr
    assert "--driver mlx5 --network roce.45  (mlx5_0/1, eth0.45)" in done.stderr


def test_an_entry_that_the_node_lacks_is_an_error(verbena, make_root):
    options = ("--expect", INVENTORY, "--network", "roce.43")
    assert "no netdev eth0.43" in verbena("env", "--root", make_root(sysfs.node(1, roce=True)), *options, status=1).stderr
    assert "not on this node" in verbena("env", "--root", make_root({"sys": {}}), *options, status=1).stderr


@pytest.mark.parametrize("shell", ["/bin/sh", "/bin/bash"])
def test_text_from_a_file_stays_text_in_a_shell(verbena, make_root, tmp_path, shell):
    text = "a'b\"c $(touch made) `touch made` \\ ; ! * \n\t\x1b[2J é\u202e %s'"
    path = tmp_path / "odd.json"
    path.write_text(INVENTORY.read_text().replace('"EX400"', json.dumps(text)))
    exports = verbena("env", "--root", make_root(vlan_host()), "--expect", path).stdout
    assert exports.replace("\n", "").isprintable()
    assert evaluated(exports, shell, cwd=tmp_path)["HCA_ABRV"] == text
    assert not (tmp_path / "made").exists()


def test_env_tells_of_a_rail_that_it_could_not_read(verbena, make_root):
    root = make_root(sysfs.node(2) | {port_path("mlx5_0", "state"): "nonsense"})
    done = verbena("env", "--root", root, "--for", "nccl", "--all-rails")
    assert evaluated(done.stdout)["NCCL_IB_HCA"] == "=mlx5_1:1"
    assert "mlx5_0/1" in done.stderr


def test_env_forces_no_link_local_gid_on_a_library(verbena, make_root):
    unused = {port_path("mlx5_0", f"gids/{index}"): ":".join(["0000"] * 8) for index in (2, 3)}
    done = verbena("env", "--root", make_root(sysfs.node(1, roce=True) | unused), "--for", "nccl")
    assert "NCCL_IB_GID_INDEX" not in evaluated(done.stdout)
    assert "no routable" in done.stderr


def test_inventory_tells_of_a_rate_that_it_leaves_out(verbena, make_root):
    root = make_root(sysfs.node(1) | {port_path("mlx5_0", "rate"): "0 GB/sec"})
    assert "mlx5_0/1 gives no rate" in verbena("inventory", "--root", root).stderr
