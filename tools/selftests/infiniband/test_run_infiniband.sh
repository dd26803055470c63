#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What "cmfilter run" meets only on InfiniBand.
# vm: fabric=ib

# shellcheck source=tools/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"
# shellcheck source=tools/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

test_native_request_gets_its_tag() {
	local client=(on b cmfilter run --port "$PORT" --data 2:str=c -- cm_trace)

	spawn_on a printer cmfilter listen --port "$PORT" --reject
	await_ready printer
	assert "${client[@]}" send_native "$VM_ADDR" "$PORT"
	wait_for_line printer.log 'request.*"abc"'

	assert_status 1 "${client[@]}" send_native_without_header "$VM_ADDR" "$PORT"
	assert_contains "$stderr" "--data needs an IP header"
}

# On RoCE every address is its GID. Here that is chance, and the partition still counts.
test_address_that_equals_the_gid() {
	local gid

	gid=$(<"/sys/class/infiniband/$VM_DEVICE/ports/1/gids/0")
	ip address replace "$gid/64" dev "$VM_NETDEV" nodad
	same_trace connect "$gid%$VM_NETDEV"
	assert_match "$stock" 'route [^ ]* [^ ]* pkey=0xffff'
	LIST_OPTIONS=(--udp)
	same_trace datagram "$gid%$VM_NETDEV"
}

test_other_partition() {
	control "$VM_DEVICE/1/pkeys" 0xffff,0x8001
	subnet partition "$VM_NETDEV" 8001 198.51.100.1/24
	same_trace connect 198.51.100.1
	LIST_OPTIONS=(--udp)
	same_trace datagram 198.51.100.1
}

# send_to INTERFACE: have host b send what is for $VM_ADDR to that interface's adapter
send_to() {
	on b ip neighbour replace "$VM_ADDR" dev ib0 lladdr "$(<"/sys/class/net/$1/address")"
}

test_bound_server_is_not_reached_through_another_adapter() {
	local client=(on b cm_trace send_ab "$VM_ADDR" "$PORT")

	subnet plug second ib1 192.0.2.9/24
	rping_server a "$VM_ADDR" "$PORT"
	send_to ib1
	assert_status 1 "${client[@]}"
	assert_contains "$stdout" "REJECTED status=8"
	stop "rping$PORT" KILL

	start server -- rping -s -a "$VM_ADDR" -p "$PORT"
	assert_status 1 "${client[@]}"
	assert_contains "$stdout" "REJECTED status=8"
	send_to "$VM_NETDEV"
	assert rping_client b "$VM_ADDR" "$PORT"
}

# librdmacm then brings a path of its own, and the kernel asks ibacm first, as client 0.
test_a_job_works_beside_ibacm() {
	modprobe ib_umad
	printf '%s\n' 'server_mode loop' 'log_level 2' 'log_file stdout' "lock_file $PWD/lock" >options
	: >addresses
	spawn ibacm ibacm -P -O options -A addresses
	wait_for_line ibacm.log "join successful"
	wait_for_line ibacm.log "acm_server: started"

	spawn rank cmfilter run --job 1 -- rping -s -P -a "$VM_ADDR" -p "$PORT"
	assert cmfilter run --job 1 -- rping -c -a "$VM_ADDR" -p "$PORT" -C 2 -V
	assert_match "$(cmfilter list --job 1)" " taken=1"
	assert has_line ibacm.log "acm_resolve_response: client [1-9].*status 0x0"
	assert has_line ibacm.log "acm_resolve_response: client 0,"
	stop ibacm KILL
	rm /run/ibacm-tcp.port
}

subnet_main add_host_b
