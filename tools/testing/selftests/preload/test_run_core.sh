#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The core of "cmfilter run", on more kernels than the rest: connections, migration, datagrams.
# vm: cpus=1

# shellcheck source=tools/testing/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

# rping closes its channel under its own event thread, which then may be the one to exit.
finish_rping() {
	wait_for has_ended "$1"
	if has_line "$1.log" '^rdma_get_cm_event: Bad file descriptor$'; then
		wait "${pid[$1]}" || assert_eq $? 255
	else
		finish "$1"
	fi
}

test_rping() {
	two_on_one_port rping -s -p "$PORT" -v -- rping -c -p "$PORT" -a "$VM_ADDR" -C 3 -V
	finish_rping server1
	finish_rping server2
	both_show server 'ping data: rdma-ping-2'
}

test_same_connection_as_rdma_cm() {
	same_trace connect
}

test_same_migration_as_rdma_cm() {
	same_trace migrate
}

test_same_user_events_as_rdma_cm() {
	same_trace user_events
	[[ $stock == *"no such command"* ]] || return 0
	assert sort -CV <<<"$VM_RELEASE"$'\n6.18'
	skip "rdma_write_cm_event() needs Linux 6.18"
}

test_same_datagrams_as_rdma_cm() {
	LIST_OPTIONS=(--udp)
	same_trace datagram
}

tap_main
