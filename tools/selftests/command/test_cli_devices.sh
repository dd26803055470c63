#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# cmfilter listen while its device goes and comes.
# shellcheck source=tools/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

teardown() {
	[[ -e /sys/class/infiniband/rxe0 ]] || vm_rxe_add
}

test_listeners_let_go_of_a_removed_device() {
	listener connected
	listener datagram --udp
	reaches datagram --udp
	spawn client stock_client "$VM_ADDR" "$PORT" --message hello --wait
	wait_for_line client.log '^echo: hello'

	# Removal ends only once every verbs context is closed.
	spawn removal rdma link delete rxe0
	finish removal
	wait_for_line connected.log '^(device_removed|disconnected) id=1'
	wait_for_line connected.log '^device_removed index='

	listener early --match 0:u8=1
	assert_contains "$(<early.log)" "no RDMA device yet"
	fails 1 "no RDMA device yet" cmfilter connect "$VM_ADDR" --port "$PORT"

	vm_rxe_add
	reaches connected --message again
	reaches datagram --udp --message again
	reaches early --data 0:u8=1
}

tap_main
