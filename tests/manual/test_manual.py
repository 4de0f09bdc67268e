# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The manual's commands, taken from its pages and run on the simulator."""

import json
import os
import re
import signal
from pathlib import Path
from xml.etree import ElementTree

import pytest

from harness import ROOT, Process, Testpmd, free_port, manual, run, unique_prefix, wait_for
from harness.fabric import environment, needs_write
from harness.telemetry import Telemetry

pytestmark = pytest.mark.simulator

# devtools/run.sh and bench.sh bring the build up to date first.
builds = pytest.mark.packaging
needs_direct_rings = pytest.mark.rdma_core(59)
needs_cpus_0_and_1 = pytest.mark.skipif(not {0, 1} <= os.sched_getaffinity(0),
                                        reason="the command names CPUs 0 and 1")

BUILD_TIMEOUT = 300
ITERS = 100
PROMPT = "testpmd> "

# A block is named by its page and by words that no other block of that page has.
RUN = []
NOT_RUN = {
    ("doc/ec2.rst", "efa_installer.sh"): "replaces the system's rdma-core, and reboots",
    ("doc/ec2.rst", "modprobe"): "needs root and an EFA kernel module",
    ("doc/ec2.rst", "limits.d"): "changes the system",
    ("doc/install.rst", "-Denable_driver_sdk"): "needs Amazon Linux, and builds all of DPDK",
    ("doc/install.rst", "drivers/net/"): "builds all of DPDK",
    ("doc/tap.rst", "systemctl"): "changes the system",
    ("doc/tool.rst", "--peer-mac"): "needs two ENA interfaces",
    ("doc/performance.rst", "--update-doc"): "takes minutes, and rewrites the page",
    ("doc/verification.rst", "guest.sh"): "needs root, and the rig of `devtools/test.sh kernel`",
    ("doc/verification.rst", "test.sh hardware"): "needs an EFA device",
}
# Blocks that a test elsewhere covers.
ELSEWHERE = {
    ("doc/applications.rst", "dpdk-init"): "apps/test_ovs.py::test_three_switches",
    ("doc/applications.rst", "add-br"): "apps/test_ovs.py::test_three_switches",
    ("doc/applications.rst", "net_bonding0"): "apps/test_bonds.py::test_three_hosts_outlive_a_rail",
    ("doc/applications.rst", "whole-archive"): "apps/test_static.py::test_static_program_forwards",
    ("doc/ec2.rst", "selftest --peer"):
        "tool/test_selftest.py::test_with_a_server_the_text_says_what_is_broken",
    ("doc/install.rst", "apt-get install build-essential"):
        "install/test_install.py::test_meson_install",
    ("doc/install.rst", "meson configure"): "install/test_install.py::test_meson_install",
    ("doc/install.rst", "dpkg-buildpackage"): "install/test_install.py::test_debian_packages",
    ("doc/statistics.rst", "dev_send_wrs"): "stats/test_stats.py::test_device_reconciles",
    ("doc/statistics.rst", "exporter.py"): "stats/test_telemetry.py::test_prometheus_exporter",
    ("doc/tap.rst", "ip address add"): "apps/test_tap.py::test_three_hosts",
}


def substitutions(folder):
    """Every way in which what runs differs from what is written."""
    return [
        # All hosts are this one, and several runs may share it.
        (r"\b(10\.0\.0\.1|0\.0\.0\.0)(?=:7600)", "127.0.0.1"),
        (r"\b10\.0\.0\.2(?=:7600)", "127.0.0.2"),
        (r"\bnode-(\d)\.example", r"127.0.0.\1"),
        (r":7600\b", f":{free_port()}"),
        (r"net_memif\d", rf"\g<0>,socket={unique_prefix()}"),
        (r"/tmp/", f"{folder}/"),
        # A test takes 2 s by default, and a loaded machine may stall for longer than the timeouts.
        (r" -- (lat|bw)\b(?!.*--duration)", rf"\g<0> --iters {ITERS}"),
        (r" -- (lat|bw)\b", r"\g<0> --timeout 60 --loss-timeout 60"),
    ]


def shell_blocks(page):
    return [block for block in manual.blocks(page) if block.language in manual.SHELL_LANGUAGES]


def find(page, words):
    found = [block for block in shell_blocks(page) if words in block.text]
    assert len(found) == 1, f"{len(found)} blocks of {page} have '{words}'"
    return found[0]


def runs(*places, name="block"):
    """Run the test once for each (page, words), and count those blocks as run."""
    RUN.extend(places)
    return pytest.mark.parametrize(name, places, ids=[page for page, _ in places])


class Shell:
    """Types commands in a scratch folder that has the checkout's devtools/."""

    def __init__(self, folder, efa):
        self.folder = folder
        self.env = environment("latest")
        self.processes = []
        self._efa = efa
        self._substitutions = substitutions(folder)
        (folder / "devtools").symlink_to(ROOT / "devtools")

    def plug_devices(self, **options):
        """Give the machine EFA devices, for commands that start no simulator."""
        fabric = self._efa(**options)
        self.env = fabric.env
        return fabric

    def substitute(self, text):
        for pattern, replacement in self._substitutions:
            text = re.sub(pattern, replacement, text)
        return text

    def commands(self, place):
        return [self.substitute(command) for command in find(*place).commands()]

    def _environment(self):
        # Programs that run at once have separate folders for DPDK's files, as on separate hosts.
        runtime = self.folder / f"run{len(self.processes)}"
        runtime.mkdir(exist_ok=True)
        return self.env | {"RUNTIME_DIRECTORY": str(runtime),
                           "EFA_BUILD": Path(os.environ.get("EFA_BUILD_DIR", "")).name}

    def run(self, command, check=True):
        return run(["sh", "-c", command], env=self._environment(), cwd=self.folder, check=check,
                   timeout=BUILD_TIMEOUT if "devtools/" in command else 60)

    def serve(self, command):
        server = Process(["sh", "-c", f"exec {command}"], env=self._environment(), cwd=self.folder)
        self.processes.append(server)
        server.expect("serving on", BUILD_TIMEOUT)
        return server

    def testpmd(self, command):
        testpmd = Testpmd(["sh", "-c", f'cd "$0" && exec {command}', self.folder],
                          env=self._environment(), prefix="rte")
        self.processes.append(testpmd)
        testpmd.expect(Testpmd.PROMPT, BUILD_TIMEOUT)
        return testpmd


@pytest.fixture
def shell(efa, tmp_path_factory):
    # A short name, because DPDK puts Unix sockets below it.
    shell = Shell(tmp_path_factory.mktemp("sh"), efa)
    yield shell
    for process in shell.processes:
        process.kill()
        process.show()


def type_at_prompt(testpmd, line):
    assert line.startswith(PROMPT)
    return testpmd.cmd(line.removeprefix(PROMPT))


def interrupt(server):
    server.signal(signal.SIGINT)
    server.wait()


def results(output):
    """The rows of dpdk-test-efa's table, by the names of its columns."""
    heading, = re.findall(r"^op +by .*", output, re.MULTILINE)
    rows = re.findall(r"^\S+ +(?:queue|counter) +\d.*", output, re.MULTILINE)
    return [dict(zip(heading.split(), row.split())) for row in rows]


def assert_latency(output, ports=r"\(net_efa,"):
    result, = results(output)
    assert (result["op"], result["lost"]) == ("send", "0")
    assert len(re.findall(rf"^(?:client|server): \S+ {ports}", output, re.MULTILINE)) == 2
    return result


def assert_info(output):
    assert re.findall(r"^0000:\S+", output, re.MULTILINE) == ["0000:00:06.0", "0000:00:07.0"]
    assert len(re.findall(r"^  address +fe80:", output, re.MULTILINE)) == 2


def test_every_block_is_run_or_has_a_reason_not_to_be():
    listed = [find(*place) for place in [*RUN, *NOT_RUN, *ELSEWHERE]]
    assert len(set(listed)) == len(listed), "a block is listed twice"
    assert [block for page in manual.PAGES for block in shell_blocks(page)
            if block not in listed] == []
    for test in ELSEWHERE.values():
        file, name = test.split("::")
        assert f"\ndef {name}(" in (ROOT / "tests" / file).read_text()


@builds
@runs(("README.md", "devtools/test.sh"))
def test_first_commands(shell, block):
    main_job, this_suite = shell.commands(block)
    assert int(assert_latency(shell.run(main_job).stdout)["samples"]) > 0
    assert this_suite.split("#")[0].split() == ["devtools/test.sh"]


@builds
@runs(("doc/install.rst", "run.sh --hardware"))
def test_without_installing(shell, block):
    main_job, info = shell.commands(block)
    assert "SIMULATED" in shell.run(main_job).stdout
    shell.plug_devices(rdma_core="system")
    assert_info(shell.run(info).stdout)


@builds
@needs_cpus_0_and_1
@pytest.mark.exclusive
@runs(("README.md", "tx_first"), ("doc/nic.rst", "tx_first"))
def test_testpmd_forwards_between_two_ports(shell, block):
    command, start, *rest = shell.commands(block)
    testpmd = shell.testpmd(command)
    type_at_prompt(testpmd, start)
    # More than the first burst: frames go round.
    for port in 0, 1:
        testpmd.wait_xstat(port, "rx_good_packets", 100)
    if rest:
        stop, show = rest
        assert "Accumulated forward statistics" in type_at_prompt(testpmd, stop)
        assert re.search(r"^dev_rx_pkts\s*: [1-9]", type_at_prompt(testpmd, show), re.MULTILINE)
    testpmd.quit()


@builds
@runs(("README.md", "-- server"))
def test_latency_between_two_instances(shell, block):
    serve, measure = shell.commands(block)
    shell.plug_devices(rdma_core="system")
    server = shell.serve(serve)
    assert assert_latency(shell.run(measure).stdout)["samples"] == str(ITERS)
    interrupt(server)


@builds
@pytest.mark.parametrize("hardware", [True, False], ids=["hardware", "rehearsal"])
@runs(("doc/ec2.rst", "-- bash"))
def test_shell_on_an_instance_has_the_tool_and_the_plugin(shell, block, hardware):
    command, = shell.commands(block)
    info, _ = shell.commands(("doc/ec2.rst", "-- info"))
    if hardware:
        shell.plug_devices(rdma_core="system")
    else:
        command = command.replace(" --hardware", "")
    assert_info(shell.run(f"""{command} -c 'test -f "$EFA_PMD" && {info}'""").stdout)


@runs(("doc/ec2.rst", "-- info"))
def test_check_of_each_host(shell, block):
    info, selftest = shell.commands(block)
    shell.plug_devices()
    assert_info(shell.run(info).stdout)
    # It exits with an error if an assumption is broken.
    assert re.search(r"\bheld\b", shell.run(selftest).stdout)


@runs(("doc/ec2.rst", "-- server"), name="serve")
@runs(("doc/ec2.rst", "-- mesh"), name="check")
def test_check_of_the_cluster(shell, serve, check):
    command, = shell.commands(serve)
    list_hosts, mesh = shell.commands(check)
    shell.plug_devices()
    shell.run(list_hosts)
    hosts = (shell.folder / "peers").read_text().split()
    assert len(set(hosts)) == 2
    servers = [shell.serve(command.replace(hosts[0], host)) for host in hosts]
    output = shell.run(mesh).stdout
    assert [host for host in hosts if host not in output] == []
    for server in servers:
        interrupt(server)


def test_pods_find_each_other_by_the_name_of_their_service(shell):
    manifest = manual.block_with("doc/ec2.rst", "kind: Service")
    service = re.search(r"metadata: {name: ([\w-]+)}", manifest)[1]
    listen, peer = re.search(r"(listen=\S+),(peer=\S+)", manifest).groups()
    assert peer.startswith(f"peer={service}:")
    # Here the name stands for one pod, the first, which so also finds itself.
    listen, peer = (shell.substitute(text.replace(service, "localhost")) for text in (listen, peer))
    fabric = shell.plug_devices()
    testpmd = fabric.testpmd(fabric.port(0, listen, peer), fabric.port(1, peer))
    testpmd.wait_link(0, 1)
    assert [testpmd.xstats(port)["peer_up_events"] for port in (0, 1)] == [1, 1]


def test_pod_mounts_hugepages_and_finds_its_device(shell):
    manifest = manual.block_with("doc/ec2.rst", "kind: Pod")
    volume = re.search(r"name: (\w+), emptyDir: {medium: HugePages}", manifest)[1]
    assert f"volumeMounts: [{{name: {volume}, mountPath: " in manifest
    fabric = shell.plug_devices()
    # The node has two devices, and the pod was given the second.
    (shell.folder / "nodes").mkdir()
    for node in "rdma_cm", "uverbs1":
        (shell.folder / "nodes" / node).touch()
    script = manifest.split("- |\n")[1].replace("/dev/infiniband", "nodes")
    script = script.replace("/sys/", f"{Path(fabric.env['EFA_SIM']).parent}/sys/")
    assert shell.run(script.replace("PROGRAM", "echo")).stdout.startswith(
        f"-a {fabric.devices[1]},listen=")


@builds
@needs_cpus_0_and_1
@pytest.mark.exclusive
@runs(("doc/nic.rst", "rxonly"), name="first")
@runs(("doc/nic.rst", "txonly"), name="second")
def test_testpmd_between_two_instances(shell, first, second):
    shell.plug_devices(rdma_core="system")
    for block in first, second:
        command, start = shell.commands(block)
        type_at_prompt(shell.testpmd(command), start)
    receiver, sender = shell.processes
    wait_for(lambda: receiver.stats(0)["rx_packets"] >= 1000, "frames at the first instance")
    assert sender.stats(0)["tx_packets"] > 0
    sender.quit()
    receiver.quit()


@runs(("doc/rendezvous.rst", "node-1.example"))
def test_every_host_has_the_same_peer_file(shell, block):
    fabric = shell.plug_devices()
    file = shell.folder / "peers"
    file.write_text(shell.substitute(find(*block).text))
    hosts = re.findall(r"^[\d.]+:\d+", file.read_text(), re.MULTILINE)
    assert len(hosts) == 2
    testpmd = fabric.testpmd(*(fabric.port(index, f"listen={host}", f"peer=@{file}")
                               for index, host in enumerate(hosts)))
    testpmd.wait_link(0, 1)
    assert [testpmd.xstats(port)["peer_up_events"] for port in (0, 1)] == [1, 1]


@runs(("doc/statistics.rst", "--> /efa/"))
def test_telemetry_answer_has_the_form_shown(shell, block):
    request, *answer = shell.commands(block)
    shown = json.loads("".join(answer).replace(", ...", ""))["/efa/counters"]
    fabric = shell.plug_devices()
    testpmd = fabric.testpmd(fabric.port(0), args=["--rxq=64", "--txq=32", "--rxd=64", "--txd=64"])
    client = Telemetry(fabric.runtime_dir(testpmd.prefix))
    with client.sock:
        page = client.cmd(*request.removeprefix("--> ").split(",", 1))
    assert page | {"items": None} == shown | {"items": None}
    assert page["items"]["0"].keys() == shown["items"]["0"].keys()


@needs_write
@runs(("doc/tool.rst", "-- info"))
def test_tool_between_two_hosts(shell, block):
    info, serve, latency, bandwidth = shell.commands(block)
    shell.plug_devices()
    assert_info(shell.run(info).stdout)
    server = shell.serve(serve)
    assert assert_latency(shell.run(latency).stdout)["samples"] == str(ITERS)
    assert [(row["op"], int(row["size"]), int(row["messages"]), row["lost"])
            for row in results(shell.run(bandwidth).stdout)] == \
        [(op, 64 << shift, ITERS, "0") for op in ("send", "write") for shift in range(8)]
    interrupt(server)


@builds
@needs_write
@runs(("doc/tool.rst", "devtools/run.sh"))
def test_tool_runs_both_ends(shell, block):
    command, = shell.commands(block)
    assert [row["op"] for row in results(shell.run(command).stdout)] == \
        ["send", "write", "write-imm", "read"]


@runs(("doc/tool.rst", "net_memif"))
def test_tool_on_other_ports(shell, block):
    command, = shell.commands(block)
    assert_latency(shell.run(command).stdout, ports=r"\(net_memif\b")


def serve_as_the_tool_guide_says(shell):
    shell.plug_devices()
    return shell.serve(shell.commands(("doc/tool.rst", "-- info"))[1])


@runs(("doc/tool.rst", "--require"))
def test_tool_judges_requirements(shell, block):
    command, = shell.commands(block)
    server = serve_as_the_tool_guide_says(shell)
    done = shell.run(command, check=False)
    assert_latency(done.stdout)
    # However quick the machine is, ITERS samples are too few for that percentile.
    assert done.returncode == 3
    assert re.findall(r"(\S+) is not met", done.stderr) == ["p99_ns<=50us"]
    interrupt(server)


@runs(("doc/tool.rst", "plot-results.py"))
def test_plot_of_two_results(shell, block):
    measure, plot = shell.commands(block)
    server = serve_as_the_tool_guide_says(shell)
    shell.run(measure)
    interrupt(server)
    result = (shell.folder / "efa.json").read_text()
    assert json.loads(result)["samples"] == ITERS
    (shell.folder / "ena.json").write_text(result)
    shell.run(plot)
    names = ElementTree.parse(shell.folder / "latency.svg").findall(".//{*}text")
    assert [name.text[:3] for name in names if "send" in name.text] == ["efa", "ena"]


# The tool takes hugepages if there are any, and a test that needs them would then find too few.
@pytest.mark.exclusive
@runs(("doc/simulator.rst", "ibv_devinfo"))
def test_programs_on_the_simulator(shell, block):
    devinfo, latency = shell.commands(block)
    assert re.findall(r"hca_id:\s+(\w+)", shell.run(devinfo).stdout) == ["efa_0", "efa_1"]
    output = shell.run(latency).stdout
    assert assert_latency(output)["samples"] == str(ITERS)
    assert "software counters" in output


@runs(("doc/install.rst", "efa-sim --"))
def test_trial_of_an_installation(shell, block):
    command, = shell.commands(block)
    assert assert_latency(shell.run(command).stdout)["samples"] == str(ITERS)


@runs(("doc/simulator.rst", "efa-sim ctl"))
def test_fault_and_query_while_running(shell, block):
    command, = shell.commands(block)
    answer = dict(pair.split("=") for pair in shell.run(command).stdout.split())
    described = re.search(r"^``objects``\n(.*)", manual.read(block[0]), re.MULTILINE)[1]
    assert answer == dict.fromkeys(re.findall(r"``(\w+)``", described), "0")


def c_snippets(page):
    return [block.text for block in manual.blocks(page) if block.language == "c"]


def test_c_program_controls_the_simulator(shell):
    snippet, = c_snippets("doc/simulator.rst")
    (shell.folder / "control.c").write_text(f"""
        #include <efa_sim_ctl.h>
        int main(void) {{ {snippet} printf("%lld", qps); }}
    """)
    shell.run("cc -Wall -Wextra -Werror -I devtools/efa-sim control.c")
    fabric = shell.plug_devices()
    fabric.testpmd(fabric.port(0))
    done = shell.run("./a.out")
    # One for control messages, and one for each queue. A refused fault is explained on stderr.
    assert (done.stdout, done.stderr) == ("3", "")


@runs(("doc/api.rst", "cc app.c"))
def test_snippets_of_the_api_compile_and_link(shell, block):
    command, = shell.commands(block)
    counting, writing, registering = c_snippets("doc/api.rst")
    transferring, = c_snippets("doc/transfers.rst")
    (shell.folder / "app.c").write_text(f"""
        #include <rte_ethdev.h>
        #include <rte_pmd_efa.h>
        #pragma GCC diagnostic error "-Wimplicit-function-declaration"
        #pragma GCC diagnostic error "-Wincompatible-pointer-types"
        #pragma GCC diagnostic error "-Wint-conversion"
        #pragma GCC diagnostic error "-Wenum-conversion"

        uint16_t port, queue, nb_queues, ports[2];
        uint64_t seen, idle, size, timeout_us;
        int running, fd;
        void *weights;
        struct rte_pmd_efa_counter *arrivals;
        struct rte_pmd_efa_region *buffers, *region;
        struct rte_pmd_efa_remote remote, remotes[2];
        struct rte_pmd_efa_rails *rails;
        struct rte_pmd_efa_transfer_completion done;

        void poll_all_queues_until_empty(void) {{}}
        void counting(void) {{ {counting} }}
        void writing(void) {{ {writing} }}
        void registering(void) {{ {registering} }}
        void transferring(void) {{ {transferring} }}
        int main(void) {{}}
    """)
    shell.run(command)
    assert "librte_net_efa.so" in shell.run("readelf --dynamic a.out").stdout


@builds
@needs_write
@needs_cpus_0_and_1
@pytest.mark.exclusive
@runs(("doc/api.rst", "efa-rdma-push"))
def test_example_of_the_api(shell, block):
    command, = shell.commands(block)
    output = shell.run(command).stdout
    assert "pushed 512 blocks" in output and "received 512 blocks" in output


@builds
@needs_direct_rings
@runs(("doc/performance.rst", "callgrind_annotate"))
def test_profile_of_one_case(shell, block):
    measure, annotate = shell.commands(block)
    assert re.search(r"^64B-burst32 +\d+\.\d$", shell.run(measure).stdout, re.MULTILINE)
    assert "drivers/efa/" in shell.run(annotate).stdout
