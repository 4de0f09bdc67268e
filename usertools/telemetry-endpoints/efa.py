# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The link, xstats and peers of every EFA port, for Prometheus.

This is an endpoint for dpdk-telemetry-exporter.py. DPDK 22.11 and 23.11 lack that exporter, so it
also runs by itself, and gives the same metrics.
"""

import argparse
import collections
import http.server
import json
import os
import re
import socket
import sys
from typing import Any, NamedTuple, Optional, Protocol

Labels = dict[str, str]
Metric = tuple[str, float, Labels]

TIMEOUT_S = 10
PEER_STATES = ("down", "joining", "up", "stalled")
QUEUE_XSTAT = re.compile(r"(rx|tx|rdma)_q(\d+)_(\w+)")
STATUS_XSTAT = re.compile(r"(rx|tx|rdma)_(\w+)_errors")

PORT_HELP = {
    "rx_good_packets": "Frames given to the application.",
    "rx_good_bytes": "Bytes in the frames given to the application.",
    "tx_good_packets": "Frames that bursts took to send. A flooded frame is one.",
    "tx_good_bytes": "Bytes in the frames that bursts took to send.",
    "rx_missed_errors": "Frames that had arrived and were unread when their queue stopped.",
    "rx_errors": "Frames of an unknown sender or a bad form, and failed receives.",
    "tx_errors": "Frames that the driver dropped, for any reason.",
    "rx_mbuf_allocation_errors": "Receive buffers that the pool could not give.",
    "rx_reordered_packets": "Frames that were held until earlier ones had come.",
    "rx_gap_events": "Frames delivered with the gap flag, because some before them are lost.",
    "rx_gap_packets": "Frames that their senders have reported lost.",
    "rx_drop_unknown_sender_packets": "Frames dropped as of no granted stream or raw peer.",
    "rx_drop_bad_length_packets": "Frames dropped as shorter than a header, or above the MTU.",
    "rx_drop_filtered_packets": "Frames dropped as for another MAC. Not an error.",
    "rx_drop_stopped_packets": "Frames dropped unread when their queue stopped.",
    "rx_drop_orphan_packets": "Frames dropped because one of their fragments was lost.",
    "rx_drop_malformed_messages": "Messages dropped because they broke the protocol.",
    "rx_messages": "Messages received: frames, packs, fragments and notes.",
    "rx_note_messages": "Messages received that report a loss or return credit.",
    "rx_duplicate_messages": "Messages ignored because they had arrived before.",
    "tx_messages": "Messages handed to the device. Each copy of a flooded one counts.",
    "tx_note_messages": "Messages sent that report a loss or return credit.",
    "tx_resent_messages": "Messages sent again after the device had failed them.",
    "credit_tx_messages": "Messages in which Rx queues gave credit.",
    "credit_tx_errors": "Sends of credit that the device failed.",
    "credit_rx_messages": "Messages in which Tx queues got credit.",
    "rx_bad_checksum_packets": "Frames delivered with a flag for a bad checksum.",
    "rx_unlearnt_packets": "Frames whose source MAC found no room in the table of learnt MACs.",
    "tx_tso_packets": "Frames that were sent as TCP segments.",
    "tx_drop_offload_packets": "Frames dropped because their offloads could not be done.",
    "tx_header_bytes": "Bytes that packs and notes added to the frames.",
    "tx_filtered_packets": "Floods that went nowhere, as no peer takes their destination.",
    "tx_flooded_packets": "Frames sent to more than one peer.",
    "tx_flood_copy_packets": "Sends beyond the first of each flooded frame.",
    "tx_flood_copy_bytes": "Bytes in the sends beyond the first of each flooded frame.",
    "tx_copied_packets": "Frames that had to be copied before they were sent.",
    "tx_short_bursts": "Tx bursts that took fewer frames than they were given.",
    "tx_drop_no_peer_packets": "Frames dropped because there was nobody to send to.",
    "tx_drop_peer_departed_packets": "Frames dropped because the peer with their MAC has left.",
    "tx_drop_queue_stopped_packets": "Frames dropped because the peer's Rx queue was stopped.",
    "tx_drop_too_long_packets": "Frames dropped as above the peer's MTU.",
    "tx_drop_malformed_packets": "Frames dropped as too short, or with lengths that disagree.",
    "tx_drop_slow_peer_packets": "Frames dropped for a slow peer, by slow_peer=drop or rx_drop_en.",
    "tx_drop_stalled_peer_packets": "Frames dropped because their peer was stalled.",
    "tx_drop_stopped_packets": "Frames dropped unfinished when their Tx queue stopped.",
    "tx_drop_failed_packets": "Frames dropped because their send failed for good.",
    "rdma_read_ops": "RDMA reads of this port that succeeded.",
    "rdma_read_bytes": "Bytes that this port has read by RDMA.",
    "rdma_read_errors": "RDMA reads of this port that failed.",
    "rdma_write_ops": "RDMA writes of this port that succeeded, with or without an immediate.",
    "rdma_write_bytes": "Bytes that this port has written by RDMA.",
    "rdma_write_errors": "RDMA writes of this port that failed.",
    "rdma_imm_ops": "Writes with an immediate that were received from peers.",
    "rdma_imm_bytes": "Bytes in the writes with an immediate that were received from peers.",
    "rdma_imm_errors": "Failed receives of peers' writes with an immediate.",
    "rdma_refused_errors": "RDMA operations that the driver refused.",
    "rdma_canceled_errors": "RDMA operations that a stop left unfinished.",
    "rdma_short_bursts": "RDMA bursts that took fewer operations than they were given.",
    "peer_up_events": "Times that a peer came up.",
    "peer_down_events": "Times that a peer went down.",
    "peer_stall_events": "Times that a peer stalled.",
    "peer_refused_events": "Times that a port was kept out, for its name or its segment.",
    "peer_mac_conflict_events": "Times that two live peers had one MAC.",
    "peer_address_handle_errors": "Times that the device gave no address handle for a peer.",
    "peer_stream_refused_events": "Times that an Rx queue had no stream left to grant.",
    "rendezvous_served_addresses": "Times that this port's address was handed out over TCP.",
    "rendezvous_fetched_addresses": "Addresses of peers that were learnt over TCP.",
    "rendezvous_rate_limited_calls": "TCP callers that were turned away as too many.",
    "rendezvous_refused_calls": "TCP calls from hosts that are not allowed.",
    "rendezvous_denied_dials": "TCP calls to peers that do not allow this host.",
    "rendezvous_dial_errors": "TCP calls to peers that were refused or timed out.",
    "rendezvous_resolve_errors": "Failed look-ups of peers' host names.",
    "rendezvous_malformed_messages": "Rendezvous answers of the wrong size or form.",
    "rendezvous_bad_version_messages": "Rendezvous answers of another version.",
    "control_tx_messages": "Control messages sent.",
    "control_tx_bytes": "Bytes in the control messages sent.",
    "control_tx_ask_messages": "Control messages that asked a peer about streams that wait.",
    "control_rx_messages": "Control messages received, bad ones too.",
    "control_rx_bytes": "Bytes in the control messages received.",
    "control_tx_errors": "Sends of control messages that the device failed.",
    "control_rx_errors": "Receives of control messages that the device failed.",
    "control_rx_malformed_messages": "Control messages ignored as of the wrong form.",
    "control_rx_oversized_messages": "Control messages ignored as too long.",
    "control_rx_bad_version_messages": "Control messages ignored as of another version.",
    "control_rx_rate_limited_messages": "Control messages ignored as too many.",
    "control_rx_refused_messages": "Control messages ignored: a removed peer, or a full table.",
    "kernel_stats_read_errors": "Failed reads of the device's counters, which then go stale.",
}
QUEUE_HELP = {
    "rx_queue_packets": "Frames that the Rx queue gave to the application.",
    "rx_queue_bytes": "Bytes that the Rx queue gave to the application.",
    "rx_queue_errors": "Bad frames and failed receives of the Rx queue.",
    "rx_queue_counter_completions": "Successes in the Rx queue's own completion counter.",
    "rx_queue_counter_errors": "Errors in the Rx queue's own completion counter.",
    "tx_queue_packets": "Frames that the Tx queue took to send.",
    "tx_queue_bytes": "Bytes that the Tx queue took to send.",
    "tx_queue_errors": "Frames that the Tx queue dropped.",
    "tx_queue_short_bursts": "Bursts of which the Tx queue did not take every frame.",
    "tx_queue_counter_completions": "Successes in the Tx queue's own completion counter.",
    "tx_queue_counter_errors": "Errors in the Tx queue's own completion counter.",
    "rdma_queue_ops": "Reads, writes and immediates of the RDMA queue that succeeded.",
    "rdma_queue_bytes": "Bytes in the RDMA queue's reads, writes and immediates.",
    "rdma_queue_errors": "Reads, writes and immediates of the RDMA queue that failed.",
    "rdma_queue_short_bursts": "Bursts of which the RDMA queue did not take every operation.",
    "rdma_queue_counter_completions": "Successes in the RDMA queue's own completion counter.",
    "rdma_queue_counter_errors": "Errors in the RDMA queue's own completion counter.",
}
DEVICE_HELP = {
    "dev_tx_pkts": "Packets that the device sent, for all its users.",
    "dev_tx_bytes": "Bytes that the device sent, for all its users.",
    "dev_rx_pkts": "Packets that the device received, for all its users.",
    "dev_rx_bytes": "Bytes that the device received, for all its users.",
    "dev_rx_drops": "Packets that the device received and dropped.",
    "dev_send_wrs": "Messages that the device sent.",
    "dev_send_bytes": "Bytes in the messages that the device sent.",
    "dev_recv_wrs": "Messages that the device received.",
    "dev_recv_bytes": "Bytes in the messages that the device received.",
    "dev_rdma_read_wrs": "RDMA reads that the device completed.",
    "dev_rdma_read_bytes": "Bytes that the device read by RDMA.",
    "dev_rdma_read_wr_err": "RDMA reads of the device that failed.",
    "dev_rdma_write_wrs": "RDMA writes that the device completed.",
    "dev_rdma_write_bytes": "Bytes that the device wrote by RDMA.",
    "dev_rdma_write_wr_err": "RDMA writes of the device that failed.",
    "dev_rdma_read_resp_bytes": "Bytes that others read from the device by RDMA.",
    "dev_rdma_write_recv_bytes": "Bytes that others wrote to the device by RDMA.",
    "dev_retrans_pkts": "Packets sent again: the network lost them, or a receiver was full.",
    "dev_retrans_bytes": "Bytes in the packets that the device sent again.",
    "dev_retrans_timeout_events": "Times that the device waited in vain for an acknowledgement.",
    "dev_unresponsive_remote_events": "Times that another device did not answer.",
    "dev_impaired_remote_conn_events": "Times that a connection to another device was impaired.",
    "dev_submitted_cmds": "Commands that the kernel gave to the device's firmware.",
    "dev_completed_cmds": "Commands that the device's firmware completed.",
    "dev_cmds_err": "Commands to the device's firmware that failed.",
    "dev_no_completion_cmds": "Commands that the device's firmware never answered.",
    "dev_keep_alive_rcvd": "Keep-alive events that the kernel got from the device.",
    "dev_alloc_pd_err": "Failures to allocate a protection domain.",
    "dev_alloc_ucontext_err": "Failures to open the device for a process.",
    "dev_create_ah_err": "Failures to create an address handle.",
    "dev_create_cq_err": "Failures to create a completion queue.",
    "dev_create_qp_err": "Failures to create a queue pair.",
    "dev_reg_mr_err": "Failures to register memory.",
    "dev_mmap_err": "Failures to map the device's rings or doorbells.",
}
XSTAT_HELP = {**PORT_HELP, **QUEUE_HELP, **DEVICE_HELP}
REQUESTS = {"rx": "Receives", "tx": "Sends", "rdma": "RDMA operations"}
STATUS_HELP = {
    "flushed": "the queue pair was in the error state",
    "qp_internal": "of an error inside the device",
    "unsupported_op": "the device lacks the operation",
    "bad_ah": "the address handle was not valid",
    "bad_lkey": "a local buffer was not registered",
    "too_long": "the message was too long",
    "remote_bad_address": "the target refused the key, the range or the right",
    "remote_abort": "the target was reset",
    "remote_bad_qpn": "the target queue pair was gone or had failed",
    "remote_not_ready": "the target had no buffer, and rnr_retry ran out",
    "remote_too_long": "the target's buffer was too short",
    "remote_bad_status": "the target's answer was unexpected",
    "unresponsive": "the target had stopped answering",
    "remote_unknown_peer": "the target had no address handle for this device",
    "unreachable": "the target has never answered; check the security group",
    "feature_mismatch": "the two queue pairs have different features",
    "other_status": "of a status that the driver does not know",
}
# For a kernel or a driver that is newer than this file.
UNKNOWN_HELP = "A counter that this endpoint has no description of."


class PeerMetric(NamedTuple):
    key: str  # in /efa/peers
    kind: str
    text: str
    per_unit: int = 1


PEER_METRICS = {
    "peer_rx_frames": PeerMetric("rx_frames", "counter", "Frames received from the peer."),
    "peer_tx_frames": PeerMetric(
        "tx_frames", "counter", "Frames handed to the device for the peer."),
    "peer_tx_dropped": PeerMetric(
        "tx_dropped", "counter", "Frames dropped because the peer was slow or stalled."),
    "peer_tx_errors": PeerMetric(
        "tx_errors", "counter", "Frames for the peer that were posted, and then given up."),
    "peer_tx_in_flight": PeerMetric(
        "tx_in_flight", "gauge", "Messages for the peer, in backlogs or in flight."),
    "peer_tx_share": PeerMetric(
        "tx_share", "gauge", "Messages that the peer may have now, over all Tx queues."),
    "peer_tx_blocked_seconds": PeerMetric(
        "tx_blocked_us", "counter", "Time for which the peer has made Tx bursts short.", 10**6),
    "peer_last_heard_seconds": PeerMetric(
        "last_heard_ms", "gauge", "Time since the peer's last sign of life.", 10**3),
    "peer_rdma_ops": PeerMetric(
        "rdma_ops", "counter", "RDMA reads and writes taken for the peer."),
    "peer_rdma_errors": PeerMetric(
        "rdma_errors", "counter", "RDMA operations for the peer that failed or were refused."),
}

# The kernel decides which counters there are, so metrics() adds names as it meets them.
INFO = {
    "link_up": ("1 while the port's link is up, and otherwise 0.", "gauge"),
    "peers": ("Number of peers in each state.", "gauge"),
}


class Telemetry(Protocol):
    def cmd(self, uri: str, arg: Any = None) -> Any:
        ...


def info() -> dict[str, tuple[str, str]]:
    return INFO


def all_pages(sock: Telemetry, command: str, port: int) -> Optional[dict[str, Any]]:
    """None if the command fails, as it does for a port that is closing."""
    items = {}
    start = 0
    while (page := sock.cmd(command, f"{port},{start}")) is not None:
        items.update(page["items"])
        if "next" not in page:
            return items
        start = page["next"]
    return None


def xstat_help(name: str) -> str:
    if (failure := STATUS_XSTAT.fullmatch(name)) and failure[2] in STATUS_HELP:
        return f"{REQUESTS[failure[1]]} that failed because {STATUS_HELP[failure[2]]}."
    return XSTAT_HELP.get(name, UNKNOWN_HELP)


def xstat_metric(name: str, value: int, device: Labels, port: Labels) -> Metric:
    if name.startswith("dev_"):
        labels = device
    elif queue := QUEUE_XSTAT.fullmatch(name):
        name = f"{queue[1]}_queue_{queue[3]}"
        labels = {**port, "queue": queue[2]}
    else:
        labels = port
    INFO.setdefault(name, (xstat_help(name), "counter"))
    return name, value, labels


def peer_name(peer: dict[str, Any]) -> str:
    """What was dialled, or else GID/QPN. The qkey would let any reader of the metrics join."""
    name: str = peer.get("name") or peer["address"]
    return "/".join(name.split("/")[:2])


def peer_metrics(peer_id: str, peer: dict[str, Any], port: Labels) -> list[Metric]:
    # A host that has restarted is listed twice for a while, so its name alone is not unique.
    labels = {**port, "peer": peer_name(peer), "peer_id": peer_id}
    if peer.get("port_name"):
        labels |= {"peer_name": peer["port_name"], "peer_version": peer["version"]}
    found: list[Metric] = []
    for name, metric in PEER_METRICS.items():
        if (value := peer.get(metric.key)) is not None:
            INFO.setdefault(name, (metric.text, metric.kind))
            found.append((name, value if metric.per_unit == 1 else value / metric.per_unit, labels))
    return found


def metrics(sock: Telemetry) -> list[Metric]:
    found = []
    devices = set()
    for port_id in sock.cmd("/efa/list") or []:
        port_info = sock.cmd("/efa/info", port_id)
        xstats = all_pages(sock, "/efa/xstats", port_id)
        if port_info is None or xstats is None:
            continue
        device = {"device": port_info["ibdev"]}
        port = {**device, "port": port_info["name"]}
        # Ports that share a device show the same dev_* counters, which a sum must count once.
        found += [xstat_metric(name, value, device, port) for name, value in xstats.items()
                  if not (name.startswith("dev_") and port_info["ibdev"] in devices)]
        devices.add(port_info["ibdev"])
        if (link := sock.cmd("/ethdev/link_status", port_id)) is not None:
            found.append(("link_up", int(link["status"] == "UP"), port))
        if (peers := all_pages(sock, "/efa/peers", port_id)) is not None:
            states = collections.Counter(peer["state"] for peer in peers.values())
            found += [("peers", states[state], {**port, "state": state}) for state in PEER_STATES]
            for peer_id, peer in peers.items():
                found += peer_metrics(peer_id, peer, port)
    # The exposition format wants the lines of a metric together.
    return sorted(found, key=lambda metric: metric[0])


class TelemetrySocket:
    def __init__(self, sock: socket.socket) -> None:
        self.sock = sock
        self.limit = json.loads(sock.recv(1024))["max_output_len"]

    def cmd(self, uri: str, arg: Any = None) -> Any:
        self.sock.send((uri if arg is None else f"{uri},{arg}").encode())
        return json.loads(self.sock.recv(self.limit)).get(uri)


def socket_path(file_prefix: str) -> str:
    """As EAL chooses it."""
    default = "/var/run" if os.getuid() == 0 else os.environ.get("XDG_RUNTIME_DIR", "/tmp")
    return f"{os.environ.get('RUNTIME_DIRECTORY', default)}/dpdk/{file_prefix}/dpdk_telemetry.v2"


def sample_line(name: str, value: float, labels: Labels) -> str:
    escapes = {ord("\\"): r"\\", ord('"'): r'\"', ord("\n"): r"\n"}
    pairs = ",".join(f'{key}="{text.translate(escapes)}"' for key, text in labels.items())
    return f"dpdk_efa_{name}{{{pairs}}} {value}"


def scrape(path: str) -> str:
    """The metrics in Prometheus's text format. Each call connects, as the program may restart."""
    try:
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as sock:
            sock.settimeout(TIMEOUT_S)
            sock.connect(path)
            found = metrics(TelemetrySocket(sock))
    except (OSError, json.JSONDecodeError) as error:
        raise ConnectionError(f"cannot read {path}: {error}. Is the program running, as the same "
                              "user and with this --file-prefix?") from error
    lines = []
    previous = None
    for name, value, labels in found:
        if name != previous:
            text, kind = INFO[name]
            lines += [f"# HELP dpdk_efa_{name} {text}", f"# TYPE dpdk_efa_{name} {kind}"]
        previous = name
        lines.append(sample_line(name, value, labels))
    return "".join(f"{line}\n" for line in lines)


def serve(host: str, port: int, path: str) -> None:
    class Handler(http.server.BaseHTTPRequestHandler):
        timeout = TIMEOUT_S

        def do_GET(self) -> None:
            try:
                status, body = 200, scrape(path).encode()
            except ConnectionError as error:
                status, body = 503, f"{error}\n".encode()
            self.send_response(status)
            self.send_header("Content-Type", "text/plain; version=0.0.4; charset=utf-8")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        def log_request(self, code: Any = "-", size: Any = "-") -> None:
            """A line for each scrape would fill the log."""

    class Server(http.server.ThreadingHTTPServer):
        address_family = socket.AF_INET6 if ":" in host else socket.AF_INET

    with Server((host, port), Handler) as server:
        print(f"listening on port {port} of {host}", file=sys.stderr, flush=True)
        server.serve_forever()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--file-prefix", default="rte", help="that of the DPDK program (rte)")
    parser.add_argument("--listen", metavar="ADDR:PORT",
                        help="serve over HTTP; without it, print the metrics once")
    args = parser.parse_args()
    path = socket_path(args.file_prefix)
    try:
        if args.listen is None:
            sys.stdout.write(scrape(path))
        elif (address := re.fullmatch(r"(.+):(\d+)", args.listen)) and 0 < int(address[2]) < 65536:
            serve(address[1].strip("[]"), int(address[2]), path)
        else:
            parser.error("--listen takes ADDR:PORT, such as 127.0.0.1:9876")
    except OSError as error:
        sys.exit(f"{parser.prog}: {error}")
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
