# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Each feature that doc/features/efa.ini claims has a test behind it."""

import configparser
import re

import pytest

from harness import ROOT, c_cases

PROGRAMS = ["test-ethdev", "test-datapath", "test-offloads", "test-peers"]

# A case of those programs, "FILE:FUNCTION" for any other test, or a page of the manual.
EVIDENCE = {
    "Speed capabilities": "link_speed_comes_from_the_device",
    "Link status": "link_is_up_while_a_peer_can_receive",
    "Link status event": "link_is_up_while_a_peer_can_receive",
    "Removal event": "surprise_removal_raises_a_removal_event",
    "Rx interrupt": "rx_interrupts_wake_the_right_queue",
    "Fast mbuf free": "flooding_is_right_under_fast_free",
    "Free Tx mbuf on demand": "tx_done_cleanup_counts_frames_and_keeps_its_limit",
    "Queue start/stop": "deferred_queues_wait_for_their_own_start",
    "Runtime Rx queue setup": "stopped_queues_are_set_up_while_the_port_runs",
    "Runtime Tx queue setup": "stopped_queues_are_set_up_while_the_port_runs",
    "Burst mode info": "burst_mode_names_the_back_end",
    "Power mgmt address monitor": "monitor_address_changes_when_a_frame_arrives",
    "MTU update": "the_mtu_changes_while_running",
    "Scattered Rx": "scattered_rx_uses_as_many_segments_as_needed",
    "TSO": "random_tso_frames_arrive_as_their_segments",
    "Promiscuous mode": "promiscuous_mode",
    "Allmulticast mode": "allmulticast_mode",
    "Unicast MAC filter": "added_macs_pass_the_filter_and_attract_their_frames",
    "Multicast MAC filter": "multicast_filter",
    "RSS hash": "rss_matches_the_standard_vectors",
    "RSS key update": "rss_key_update",
    "RSS reta update": "rss_table_update",
    "VLAN filter": "the_vlan_filter_passes_listed_ids_whether_promiscuous_or_not",
    "VLAN offload": "vlan_stripping_follows_the_port_and_the_queue",
    "L3 checksum offload": "random_requests_arrive_as_asked_and_spare_other_holders",
    "L4 checksum offload": "random_frames_get_the_right_flags_and_types",
    "Timestamp offload": "timestamps_are_the_time_of_the_burst",
    "Packet type parsing": "packet_types_come_with_an_offload_or_when_asked_for",
    "Rx descriptor status": "descriptors_show_waiting_frames",
    "Tx descriptor status": "descriptors_show_a_full_tx_ring",
    "Basic stats": "basic_statistics_equal_the_traffic",
    "Extended stats": "tests/testpmd/test_forwarding.py:test_two_ports_in_one_process",
    "Stats per queue": "tx_queue_i_feeds_rx_queue_i_mod_n",
    "FW version": "fw_version_is_the_drivers_and_says_how_much_room_it_needs",
    "Multiprocess aware":
        "tests/testpmd/test_applications.py:test_packet_capture_from_a_secondary_process",
    "Linux": "tests/testpmd/test_dts.py:test_smoke_tests",
    "ARMv8": "devtools/lib/matrix.sh:test_arm64",
    "x86-64": "tests/testpmd/test_dts.py:test_smoke_tests",
    "Usage doc": "doc/nic.rst",
    "Design doc": "doc/architecture.rst",
}


def claimed():
    ini = configparser.ConfigParser()
    ini.optionxform = str
    ini.read_string((ROOT / "doc/features/efa.ini").read_text())
    assert set(ini["Features"].values()) <= {"Y", "P"}
    return set(ini["Features"])


@pytest.mark.packaging
def test_every_claimed_feature_has_a_test():
    assert claimed() == EVIDENCE.keys()
    cases = [case for program in PROGRAMS for case in c_cases(program)]
    for feature, evidence in EVIDENCE.items():
        path, _, function = evidence.partition(":")
        if "/" not in path:
            assert evidence in cases, feature
        elif function:
            assert re.search(rf"^(def )?{function}\(", (ROOT / path).read_text(), re.M), feature
        else:
            assert (ROOT / path).is_file(), feature
