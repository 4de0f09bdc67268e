# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

if not is_linux or not ['x86', 'arm'].contains(arch_subdir)
    build = false
    reason = 'only supported on Linux, on x86-64 and arm64'
    subdir_done()
endif

foreach libname: ['libefa', 'libibverbs', 'libmnl']
    lib = dependency(libname, required: false)
    if not lib.found()
        build = false
        reason = 'missing dependency, "@0@"'.format(libname)
        subdir_done()
    endif
    ext_deps += lib
endforeach
ext_deps += cc.find_library('dl', required: false)

deps += ['bus_pci', 'bus_vdev', 'hash', 'kvargs', 'telemetry']
headers = files('rte_pmd_efa.h')
sources = files(
        'efa_burst.c',
        'efa_devargs.c',
        'efa_env.c',
        'efa_ethdev.c',
        'efa_ethdev_filter.c',
        'efa_ethdev_offload.c',
        'efa_ethdev_queue.c',
        'efa_ethdev_rss.c',
        'efa_mp.c',
        'efa_probe.c',
        'rte_pmd_efa.c',
        'rte_pmd_efa_counter.c',
        'common/efa_counter_wait.c',
        'common/efa_gate.c',
        'common/efa_log.c',
        'ctrl/efa_admin.c',
        'ctrl/efa_announce.c',
        'ctrl/efa_backlog.c',
        'ctrl/efa_control.c',
        'ctrl/efa_counter_ctrl.c',
        'ctrl/efa_describe.c',
        'ctrl/efa_event.c',
        'ctrl/efa_exit.c',
        'ctrl/efa_gate_ctrl.c',
        'ctrl/efa_grant.c',
        'ctrl/efa_health.c',
        'ctrl/efa_link.c',
        'ctrl/efa_peer_tx.c',
        'ctrl/efa_port.c',
        'ctrl/efa_queue.c',
        'ctrl/efa_reading.c',
        'ctrl/efa_route_build.c',
        'ctrl/efa_run.c',
        'ctrl/efa_rx_intr.c',
        'ctrl/efa_rxq.c',
        'ctrl/efa_stall.c',
        'ctrl/efa_toeplitz.c',
        'ctrl/efa_txq.c',
        'hw/efa_adapter.c',
        'hw/efa_ah.c',
        'hw/efa_cntr.c',
        'hw/efa_kstats.c',
        'hw/efa_mr.c',
        'hw/efa_mr_cache.c',
        'hw/efa_mr_table.c',
        'hw/efa_netlink.c',
        'hw/efa_pinned.c',
        'hw/efa_qp.c',
        'hw/efa_qp_share.c',
        'hw/efa_shadow.c',
        'hw/efa_shm.c',
        'hw/efa_verbs.c',
        'l2/efa_cksum.c',
        'l2/efa_frame.c',
        'l2/efa_learn.c',
        'peer/efa_addr.c',
        'peer/efa_admission.c',
        'peer/efa_ask.c',
        'peer/efa_channel.c',
        'peer/efa_mac.c',
        'peer/efa_message.c',
        'peer/efa_names.c',
        'peer/efa_path.c',
        'peer/efa_peer.c',
        'peer/efa_peer_names.c',
        'peer/efa_rule.c',
        'peer/efa_session.c',
        'peer/rendezvous/efa_access.c',
        'peer/rendezvous/efa_dialer.c',
        'peer/rendezvous/efa_listener.c',
        'peer/rendezvous/efa_rendezvous.c',
        'peer/rendezvous/efa_resolver.c',
        'rdma/efa_lane.c',
        'rdma/efa_rails.c',
        'rdma/efa_rdma_peers.c',
        'rdma/efa_rdma_poll.c',
        'rdma/efa_rdma_port.c',
        'rdma/efa_rdma_post.c',
        'rdma/efa_rdma_sleep.c',
        'rdma/efa_rdma_stall.c',
        'rdma/efa_rdma_targets.c',
        'rdma/efa_rdmaq.c',
        'rdma/efa_region.c',
        'rdma/efa_region_lookup.c',
        'rdma/efa_region_names.c',
        'rdma/efa_transfer.c',
        'rdma/efa_transfer_batch.c',
        'rdma/efa_transfer_watch.c',
        'rdma/rte_pmd_efa_rdma.c',
        'rdma/rte_pmd_efa_region.c',
        'rdma/rte_pmd_efa_transfer.c',
        'rx/efa_rx.c',
        'rx/efa_rx_credit.c',
        'rx/efa_rx_offload.c',
        'rx/efa_rx_order.c',
        'rx/efa_rx_status.c',
        'rx/efa_rx_unpack.c',
        'stats/efa_stats.c',
        'stats/efa_stats_mp.c',
        'stats/efa_telemetry.c',
        'stats/efa_xstats.c',
        'tx/efa_tx.c',
        'tx/efa_tx_copy.c',
        'tx/efa_tx_free.c',
        'tx/efa_tx_job.c',
        'tx/efa_tx_map.c',
        'tx/efa_tx_offload.c',
        'tx/efa_tx_reap.c',
        'tx/efa_tx_stream.c',
        'tx/efa_tx_sweep.c',
)

# Packing two stores into one vector costs the burst loops more than it saves.
cflags += cc.get_supported_arguments('-fno-tree-slp-vectorize')
# gcc would halve each AVX2 copy, for processors that no EFA instance has.
cflags += cc.get_supported_arguments('-mno-avx256-split-unaligned-load',
        '-mno-avx256-split-unaligned-store')

check_args = get_variable('efa_check_args', [])
check_deps = get_variable('efa_check_deps', []) + ext_deps

# What the rdma-core that we build against declares. The one at run time may be older.
foreach check: [
        ['HAVE_EFADV_RDMA_WRITE', 'EFADV_DEVICE_ATTR_CAPS_RDMA_WRITE'],
        ['HAVE_EFADV_QUERY_QP_WQS', 'efadv_query_qp_wqs'],
        ['HAVE_EFADV_INLINE_WRITE', 'EFADV_QP_FLAGS_INLINE_WRITE'],
        ['HAVE_EFADV_HINTS', 'efadv_qp_from_ibv_qp_ex'],
        ['HAVE_IBV_ORDER_128', 'IBV_QUERY_QP_DATA_IN_ORDER_ALIGNED_128_BYTES'],
]
    if cc.has_header_symbol('infiniband/efadv.h', check[1],
            args: check_args, dependencies: check_deps)
        cflags += '-D' + check[0]
    endif
endforeach
# A vendor's early copy may have only some of these.
if cc.compiles('''#include <infiniband/efadv.h>
        void *used[] = {efadv_create_comp_cntr, _ibv_query_comp_cntr_caps, ibv_destroy_comp_cntr,
                ibv_qp_attach_comp_cntr};''',
        name: 'HAVE_EFADV_COMP_CNTR', args: check_args, dependencies: check_deps)
    cflags += '-DHAVE_EFADV_COMP_CNTR'
endif
foreach check: [
        ['HAVE_EFADV_SL', 'struct efadv_qp_init_attr', 'sl'],
        ['HAVE_EFADV_CQ_DOORBELL', 'struct efadv_cq_attr', 'doorbell'],
]
    if cc.has_member(check[1], check[2], prefix: '#include <infiniband/efadv.h>',
            args: check_args, dependencies: check_deps)
        cflags += '-D' + check[0]
    endif
endforeach

# What DPDK declares. In a DPDK tree no header compiles yet, but there the release is exact.
foreach check: [
        ['HAVE_TEL_DICT_UINT', 'void *p = rte_tel_data_add_dict_uint;', '>= 23.03'],
        ['HAVE_RSS_ALGO_CAPA', 'struct rte_eth_dev_info info = {.rss_algo_capa = 1};', '>= 23.11'],
        ['HAVE_PTYPES_COUNT', '((eth_dev_supported_ptypes_get_t)0)(0, 0);', '>= 24.03'],
        ['HAVE_TX_QUEUE_COUNT', 'struct rte_eth_dev dev = {.tx_queue_count = 0};', '>= 24.03'],
        ['HAVE_ETH_QUEUE_STATS', 'struct eth_queue_stats stats;', '>= 25.11'],
        ['HAVE_ETH_DUMMY_OPS', 'void *p = rte_eth_queue_count_dummy;', '>= 25.11'],
]
    if is_variable('efa_check_deps')
        found = cc.compiles('#include <ethdev_driver.h>\n#include <rte_telemetry.h>\n' +
                'void check(void) { @0@ }'.format(check[1]),
                name: check[0], args: check_args, dependencies: check_deps)
    else
        found = meson.project_version().version_compare(check[2])
    endif
    if found
        cflags += '-D' + check[0]
    endif
endforeach
