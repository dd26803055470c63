#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Random calls give the same results, events and order on stock rdma_cm and under both modes of
# "cmfilter run". CMF_SEED and CMF_ROUNDS choose them; see cm_trace/random.c.
# vm: cpus=1

# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

export CMF_ROUNDS=${CMF_ROUNDS:-3}
PACKET_LIFE=/sys/kernel/debug/ib_subnet/packet_life

setup() {
	[[ $VM_FABRIC == roce ]] || echo 26 >"$PACKET_LIFE"
}

teardown() {
	[[ $VM_FABRIC == roce ]] || echo 16 >"$PACKET_LIFE"
}

taken() {
	cmfilter metrics | awk '/^cmfilter_requests_taken_total / { print $2 }'
}

test_both_modes() {
	local play=(cm_trace random "$VM_ADDR" 7471) mode event before

	"${play[@]}" >stock 2>&1 || fail "without the preload: $(tail stock)"
	for event in CONNECT_REQUEST ESTABLISHED DISCONNECTED REJECTED; do
		assert grep -q "$event" stock
	done
	for mode in --port=7471 --job=4711; do
		before=$(taken)
		cmfilter run "$mode" -- "${play[@]}" >ours 2>&1 || true
		cmp -s stock ours || fail "$mode differs:"$'\n'"$(diff -U 25 -F ^seed stock ours | head -n 45)"
		assert_eq "$(($(taken) - before))" "$(grep -c CONNECT_REQUEST stock)"
	done
}

tap_main
