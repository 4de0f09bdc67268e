groups:
  - name: efa
    rules:
      - alert: EfaLinkDown
        expr: dpdk_efa_link_up == 0
        for: 1m
        annotations:
          summary: "{{ $labels.port }} is stopped, or has no peer"
      - alert: EfaSlowPeer
        expr: >
          rate(dpdk_efa_peer_tx_blocked_seconds[5m]) > 0.01
          or rate(dpdk_efa_peer_tx_dropped[5m]) > 0
        for: 5m
        annotations:
          summary: "{{ $labels.peer }} takes frames more slowly than {{ $labels.port }} sends them"
      # The device also sends again to a receiver that is full, as one for RDMA or a raw peer can be.
      - alert: EfaRetransmits
        expr: >
          rate(dpdk_efa_dev_retrans_pkts[5m]) > 0.01 * rate(dpdk_efa_dev_tx_pkts[5m])
          unless on (instance, device) (
            rate(dpdk_efa_peer_tx_blocked_seconds[5m]) > 0.01
            or rate(dpdk_efa_peer_tx_dropped[5m]) > 0)
        for: 10m
        annotations:
          summary: "{{ $labels.device }} sends more than 1% of its packets again, and no peer is slow"
      - alert: EfaUnresponsiveRemote
        expr: increase(dpdk_efa_dev_unresponsive_remote_events[5m]) > 0
        annotations:
          summary: "{{ $labels.device }} got no answer from another device"
      - alert: EfaSendsFail
        expr: rate(dpdk_efa_tx_resent_messages[5m]) > 0
        for: 10m
        annotations:
          summary: "{{ $labels.port }} keeps sending failed messages again"
      - alert: EfaPeerStalled
        expr: dpdk_efa_peers{state="stalled"} > 0
        for: 1m
        annotations:
          summary: "{{ $labels.port }} drops the frames for a peer that takes none"
      - alert: EfaFramesLost
        expr: rate(dpdk_efa_tx_errors[5m]) + rate(dpdk_efa_rx_gap_packets[5m]) > 0
        for: 5m
        annotations:
          summary: "{{ $labels.port }} keeps losing frames"
      - alert: EfaCountersStale
        expr: increase(dpdk_efa_kernel_stats_read_errors[5m]) > 0
        for: 10m
        annotations:
          summary: "{{ $labels.port }} cannot read its device's counters"
