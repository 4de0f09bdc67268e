# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

# Builds the examples against an installed driver.

CFLAGS ?= -O2 -Wall -Wextra

PROGRAMS = efa-rdma-log efa-rdma-pages efa-rdma-push efa-rdma-read efa-sequencer

all: $(PROGRAMS)

efa-rdma-%: rdma_%.c common.h
	$(CC) $(CFLAGS) -o $@ $< $$(pkg-config --cflags --libs libdpdk-efa)

efa-sequencer: sequencer.c common.h
	$(CC) $(CFLAGS) -o $@ $< $$(pkg-config --cflags --libs libdpdk-efa)

clean:
	$(RM) $(PROGRAMS)

.PHONY: all clean
