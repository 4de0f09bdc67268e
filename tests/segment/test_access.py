# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Which hosts a listening port answers. Each host is a network namespace."""

import socket

import pytest

from harness import wait_for
from harness.network import Network
from harness.nodes import Node

pytestmark = pytest.mark.simulator

LISTEN = "listen=0.0.0.0:7600"
FIRST = "peer=10.0.0.1:7600"


@pytest.fixture
def hosts():
    try:
        network = Network()
    except PermissionError:
        pytest.skip("needs root, for network namespaces")
    yield [network.host() for _ in range(3)]
    network.close()


def port_on(fabric, host, *devargs):
    with host.entered():
        return Node(fabric).open(0, *devargs)


def wait_denied(port, count=2):
    wait_for(lambda: port.xstat("rendezvous_denied_dials") >= count, "refusals")


def answer(host):
    sock = host.open(socket.AF_INET, socket.SOCK_STREAM)
    sock.connect(("10.0.0.1", 7600))
    return sock.recv(100, socket.MSG_WAITALL)


def test_a_stranger_is_refused_and_both_ends_give_the_argument(fabric, hosts):
    listener = port_on(fabric, hosts[0], "listen=[::]:7600", "allow=10.0.0.3")
    stranger = port_on(fabric, hosts[1], FIRST)
    wait_denied(stranger)
    port_on(fabric, hosts[2], FIRST).wait_peers(1)
    port_on(fabric, hosts[0], FIRST).wait_peers(1)
    assert answer(hosts[1]) == b"EFAX\2\0" + socket.inet_pton(socket.AF_INET6, "::ffff:10.0.0.2")
    assert listener.xstat("rendezvous_refused_calls") >= 3
    assert stranger.address not in listener.peers() and not stranger.peers()
    for port in listener, stranger:
        port.node.quit()
        assert port.node.process.output.count("port allow=10.0.0.2") == 1


@pytest.mark.parametrize("devargs, answered", [
    ("order=1", []), ("allow=any", [2, 3]), ("allow=10.0.0.2/31", [2, 3]),
    ("allow=10.0.0.0/31", []), ("allow=fd00::/8", []), ("peer=10.0.0.3:1", [3]),
])
def test_who_gets_the_address(fabric, hosts, devargs, answered):
    port_on(fabric, hosts[0], LISTEN, devargs)
    assert [host.number for host in hosts if answer(host).startswith(b"EFAR")] == [1, *answered]


def test_one_peer_file_needs_no_allow(fabric, hosts, tmp_path):
    (tmp_path / "peers").write_text("".join(f"{host.address}:7600\n" for host in hosts))
    ports = [port_on(fabric, host, LISTEN, f"peer=@{tmp_path}/peers") for host in hosts]
    for port in ports:
        port.wait_peers(2)
    assert [port.xstat("rendezvous_refused_calls") for port in ports] == [0, 0, 0]


def test_a_port_that_dials_names_looks_them_up_before_it_refuses(fabric, hosts):
    listener = port_on(fabric, hosts[0], LISTEN, "peer=localhost:1")
    assert answer(hosts[1]) == b""
    wait_for(lambda: answer(hosts[1]).startswith(b"EFAX"), "the refusal")
    assert listener.xstat("rendezvous_refused_calls") == 1


def test_a_removed_host_stays_out_until_it_is_added(fabric, hosts):
    listener = port_on(fabric, hosts[0], LISTEN, "allow=any", "peer=10.0.0.2:7600")
    other = port_on(fabric, hosts[1], LISTEN, FIRST)
    listener.wait_peers(1)
    assert listener.node.ask("remove", listener.id, "10.0.0.2:7600") == 0
    other.node.quit()
    other = port_on(fabric, hosts[1], LISTEN, FIRST)
    wait_denied(other)
    assert not other.peers() and answer(hosts[2]).startswith(b"EFAR")
    listener.add("10.0.0.2:7600")
    other.wait_peers(1)


@pytest.mark.parametrize("devargs, kind", [([], b"EFAR"), (["allow=10.0.0.3"], b"EFAX")])
def test_the_server_of_the_tool_answers_anybody_unless_told(fabric, hosts, devargs, kind):
    with hosts[0].entered():
        server = fabric.start(["dpdk-test-efa", *fabric.eal(fabric.port(0, *devargs), lcores=1),
                               "--", "server", "--listen", "0.0.0.0:7600"])
    server.expect("serving on")
    assert answer(hosts[1]).startswith(kind)
