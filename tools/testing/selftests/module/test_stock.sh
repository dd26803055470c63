#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Programs that others wrote, as clients of cmfilter listen and as rival servers.
# vm: cpus=1
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

# rping only waits for an answer of the size of its message, which an echo is.
test_rping_over_ipv4_and_ipv6() {
	listener four --addr "$VM_ADDR" --count 1
	listener six --addr "$VM_ADDR6" --count 1
	assert_status 0 timeout 60 rping -c -a "$VM_ADDR" -p "$PORT" -C 3
	finish four
	assert_status 0 timeout 60 rping -c -a "$VM_ADDR6" -p "$PORT" -C 3
	finish six
	assert has_line four.log '^established'
	assert has_line six.log '^established'
}

test_rdma_client() {
	listener server
	assert_status 0 timeout 60 rdma_client -s "$VM_ADDR" -p "$PORT"
	assert_contains "$stdout" "end 0"
}

test_udaddy() {
	# It has no option for the port.
	PORT=7174 listener server --udp
	assert_status 0 timeout 60 udaddy -s "$VM_ADDR" -c 2 -C 10
	assert_contains "$stdout" "data transfers complete"
	wait_for_line server.log '^answered' 2
}

stock_server_listens() {
	[[ $(rdma resource show cm_id) == *LISTEN* ]]
}

test_whoever_has_the_port_first_keeps_it() {
	spawn stock rping -s -a "$VM_ADDR" -p "$PORT" -C 1
	wait_for stock_server_listens
	fails 1 "outside ib_cm_filter has it" cmfilter listen --port "$PORT"
	assert_status 0 timeout 60 rping -c -a "$VM_ADDR" -p "$PORT" -C 1 -V
	wait_for has_ended stock

	listener ours
	assert_status 255 timeout 60 rping -s -a "$VM_ADDR" -p "$PORT"
	assert_contains "$stderr" rdma_bind_addr
	reaches ours
}

# The client asks for its admin queue: format 0, queue 0, and a controller of the
# target's choice. Being refused ends the attempt at once.
test_the_kernels_nvme_client_is_routed_by_its_bytes() {
	[[ $VM_FABRIC == roce ]] || skip "the virtual subnet has no fast registration"
	modprobe nvme_rdma
	start admin listen --port 4420 --reject --match 0:le16=0 --match 2:le16=0 \
		--match 4:le16=32 --match 6:le16=31
	start io listen --port 4420 --reject --match 2:le16=1
	start rest listen --port 4420 --reject

	refute echo "transport=rdma,traddr=$VM_ADDR,trsvcid=4420,nqn=nqn.2026-01.example:disk" \
		>/dev/nvme-fabrics
	wait_for_line admin.log '^rejected id=1 by=listener'
	assert has_line admin.log '^request .* data=0000000020001f'
	refute has_line io.log '^request'
	refute has_line rest.log '^request'
}

tap_main
