"""The dashboard's sums, worked out by a real Prometheus, count nothing twice."""

from support.agent import Agent
from support.dashboard import Prometheus, panel_query, serving
from support.sysfs import Link, node
from support.waiting import wait_until

SERIES = b"""
verbena_port_up{device="mlx5_0",port="1"} 1
verbena_port_info{device="mlx5_0",port="1",role="fabric"} 1
verbena_port_up{device="smi0",port="1"} 1
verbena_port_info{device="smi0",port="1",role="internal"} 1
verbena_port_up{device="mlx5_1",port="1"} 0
verbena_port_info{device="mlx5_1",port="1",role="fabric"} 1
verbena_port_up{device="mlx5_2",port="1"} 0
verbena_port_info{device="mlx5_2",port="1",role="unused"} 1
verbena_device_readable{device="mlx5_3"} 0
verbena_alarms_firing{rule="link_down",severity="critical",device="mlx5_1",port="1"} 1
verbena_resources{device="mlx5_0",kind="qp"} 7
verbena_resources{device="mlx5_1",kind="qp"} 7
verbena_job_resources{device="mlx5_0",job_id="slurm:1",kind="qp"} 3
verbena_job_registered_bytes{device="mlx5_0",job_id="slurm:1"} 4096
"""


def figure(prometheus, title):
    (answer,) = prometheus.wait_for_answer(panel_query(title))
    return float(answer["value"][1])


def test_an_agent_that_two_jobs_scrape_counts_once_and_its_spare_ports_not_at_all(spawn, tmp_path):
    with serving(SERIES) as port:
        prometheus = Prometheus(spawn, tmp_path, [port], jobs=("verbena", "kubernetes-pods"))
        prometheus.wait_for_answer("count(verbena_device_readable) == 2")
        wanted = {"Active ports": 1, "Ports not active": 1, "Alarms": 1, "Unreadable devices": 1, "Objects": 14}
        wanted |= {"Queue pairs by job": 3, "Registered memory by job": 4096}
        assert {title: figure(prometheus, title) for title in wanted} == wanted


def test_a_pod_goes_by_its_name(spawn, tmp_path):
    pod = b"""verbena_job_resources{device="mlx5_0",job_id="pod:1a",kind="qp"} 5
verbena_job_pod_info{job_id="pod:1a",namespace="ml",pod="trainer-0"} 1
"""
    with serving(SERIES + pod) as port:
        answer = Prometheus(spawn, tmp_path, [port]).wait_for_answer(panel_query("Queue pairs by job"))
    assert {each["metric"]["job_id"]: each["value"][1] for each in answer} == {"ml/trainer-0": "5", "slurm:1": "3"}


def test_bandwidth_to_lend_counts_a_shared_link_once(verbena, spawn, make_root, tmp_path):
    def function(index):
        return f"sys/devices/pci0000:{0x10 + index:02x}/0000:{0x10 + index:02x}:00.0"

    # mlx5_1 is the second port of mlx5_0's card, and mlx5_2 a virtual function of mlx5_0.
    second = function(0)[:-1] + "1"
    files = {path.replace(function(1), second): content for path, content in node(3).items()}
    files["sys/class/infiniband/mlx5_1/device"] = files["sys/bus/pci/devices/0000:11:00.0"] = Link(second)
    files[f"{second}/uevent"] = "DRIVER=mlx5_core\nPCI_SLOT_NAME=0000:10:00.1"
    files[f"{function(2)}/physfn"] = Link(function(0))
    agent = Agent(spawn, verbena, "--root", make_root(files))
    prometheus = Prometheus(spawn, tmp_path, [agent.port])
    # 0.8 of 16 lanes at 32 GT/s, where each of the three ports alone has 320 Gb/s.
    lendable = wait_until(lambda: figure(prometheus, "Bandwidth to lend, each way"))
    assert round(lendable / 1e9) == 403
