#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The core of "cmfilter run", on more kernels than the rest: connections, migration, datagrams.

# shellcheck source=tools/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

test_rping() {
	two_on_one_port rping -s -p "$PORT" -v -- rping -c -p "$PORT" -a "$VM_ADDR" -C 3 -V
	# Not their exit status: rping closes its channel under its own event thread.
	wait_for has_ended server1
	wait_for has_ended server2
	both_show server 'ping data: rdma-ping-2'
}

test_same_connection_as_rdma_cm() {
	same_trace connect
}

test_same_migration_as_rdma_cm() {
	same_trace migrate
}

test_same_datagrams_as_rdma_cm() {
	LIST_OPTIONS=(--udp)
	same_trace datagram
}

tap_main
