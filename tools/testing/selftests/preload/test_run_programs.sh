#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Two instances of each stock server share a port, and move data with their own clients.
# vm: timeout=600

# shellcheck source=tools/testing/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

test_rdma_server() {
	two_on_one_port rdma_server -p "$PORT" -- rdma_client -s "$VM_ADDR" -p "$PORT"
	# Only once each has had the other's message; finish_servers says why no more is asked.
	both_show client 'rdma_client: end 0'
}

test_ucmatose() {
	two_on_one_port ucmatose -p "$PORT" -c 3 -- ucmatose -s "$VM_ADDR" -p "$PORT" -c 3
	finish_servers
	both_show server 'data transfers complete'
}

test_ucmatose_migrating() {
	two_on_one_port ucmatose -p "$PORT" -m -- ucmatose -s "$VM_ADDR" -p "$PORT" -m
	finish_servers
	both_show server 'migrating to new event channel'
	both_show server 'data transfers complete'
}

test_udaddy() {
	PORT=7174
	LIST_OPTIONS=(--udp)
	two_on_one_port udaddy -- udaddy -s "$VM_ADDR"
	both_show client 'data transfers complete'
}

test_rstream() {
	local rstream=(rstream -p "$PORT" -S 1000 -C 5 -I 1 -T blocking -T verify)

	two_on_one_port "${rstream[@]}" -- "${rstream[@]}" -s "$VM_ADDR"
	both_show client '^custom +1000 +5 '
}

# It listens twice in a row. A holder keeps a request that comes in between.
test_perftest() {
	local perftest=(ib_write_bw -R -p "$PORT" -n 5 -s 1024 -F)

	spawn holder cmfilter hold --port "$PORT" --for 60s
	wait_for_line holder.log holding
	two_on_one_port "${perftest[@]}" -- "${perftest[@]}" "$VM_ADDR"
	both_show client '^ *1024 +5 '
}

tap_main
