#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What "cmfilter run" meets only on InfiniBand.
# vm: fabric=ib

# shellcheck source=tools/testing/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"
# shellcheck source=tools/testing/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

CACHE_TIME=/sys/module/ib_cm_filter/parameters/cache_time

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

# librdmacm then brings a path of its own, and rdma_getaddrinfo() gives an AF_IB address.
test_a_job_works_beside_ibacm() {
	modprobe ib_umad
	printf '%s\n' 'server_mode loop' 'log_level 2' 'log_file stdout' "lock_file $PWD/lock" >options
	: >addresses
	spawn ibacm ibacm -P -O options -A addresses
	wait_for_line ibacm.log "join successful"
	wait_for_line ibacm.log "acm_server: started"

	spawn rank cmfilter run --job 1 -- rping -s -P -a "$VM_ADDR" -p "$PORT"
	control last_service_id 0
	assert cmfilter run --job 1 -- rping -c -a "$VM_ADDR" -p "$PORT" -C 2 -V
	assert has_line ibacm.log "acm_resolve_response: client [1-9].*status 0x0"
	assert_eq "$(control last_service_id)" 0x1002434d00000001

	spawn server cmfilter run --job 1 -- rdma_server -s "$VM_ADDR" -p 7000
	assert_status 0 cmfilter run --job 1 -- cm_trace show_family "$VM_ADDR" 7000
	assert_contains "$stdout" AF_IB
	assert cmfilter run --job 1 -- rdma_client -s "$VM_ADDR" -p 7000
	assert_match "$(cmfilter list --job 1)" " taken=2"
	stop ibacm KILL
	rm /run/ibacm-tcp.port
}

# same_route_error REGEX [ADDRESS]: rdma_cm's trace shows that, and both modes have the same
same_route_error() {
	local mode

	# Other cases have left paths.
	echo 0 >"$CACHE_TIME"
	for mode in "--port=$PORT" --job=1; do
		EXPECTED_WARNING="made no connection" RUN_OPTIONS=("$mode")
		[[ $mode == --job* ]] || unset EXPECTED_WARNING
		same_trace no_route "${2:-$VM_ADDR}"
		assert_match "$stock" "$1"
	done
}

test_a_route_fails_as_with_rdma_cm() {
	control ignore 1000
	same_route_error "ROUTE_ERROR status=-110"
	control ignore 0
	control refuse 1000
	same_route_error "ROUTE_ERROR status=-22"
	control refuse 0

	control "$VM_DEVICE/1/manager_lid" 0
	same_route_error "temporarily unavailable"
}

test_a_limited_member_has_no_route_to_itself() {
	control "$VM_DEVICE/1/pkeys" 0xffff,0x0002
	subnet partition "$VM_NETDEV" 8002 203.0.113.1/24
	same_route_error "ROUTE_ERROR status=-22" 203.0.113.1
}

# The first connect after the change starts on the old path, and ib_cm never has to repeat it.
test_a_peers_new_lid_is_followed() {
	local mode lid=0x40 resent

	resent=$(<"/sys/class/infiniband/$VM_DEVICE/ports/1/cm_tx_retries/req")
	mkfifo go
	spawn_on b server cm_trace accept_all 192.0.2.2 "$PORT"
	wait_for has_stock_listener b "$PORT"
	for mode in "--port=$PORT" --job=1; do
		spawn client sh -c 'exec "$@" <>go' - \
			cmfilter run "$mode" -- cm_trace connect_again 192.0.2.2 "$PORT"
		wait_for_line client.log ^waiting
		control b/1/lid $((++lid))
		echo >go
		finish client
		assert_eq "$(grep ^lid client.log | tail -n 1)" "$(printf 'lid=%#x' "$lid")"
		assert_eq "$(<"/sys/class/infiniband/$VM_DEVICE/ports/1/cm_tx_retries/req")" "$resent"
	done
}

test_a_server_outside_the_job_is_reached_after_another_host_has_taken_its_lid() {
	local client=(cmfilter run --job 2 -- cm_trace send_ab 192.0.2.2 "$PORT")

	spawn_on b server cm_trace accept_all 192.0.2.2 "$PORT"
	wait_for has_stock_listener b "$PORT"
	subnet host c
	control b/1/lid 0x50
	assert "${client[@]}"
	control b/1/lid 0x51
	control c/1/lid 0x50
	assert "${client[@]}"
}

test_the_clients_of_a_stock_server_share_a_path() {
	local client

	spawn_on b server cm_trace accept_all 192.0.2.2 "$PORT"
	wait_for has_stock_listener b "$PORT"
	control path_queries 0
	for client in {1..8}; do
		spawn "client$client" cmfilter run --port "$PORT" -- cm_trace send_ab 192.0.2.2 "$PORT"
	done
	for client in {1..8}; do
		finish "client$client"
	done
	assert_eq "$(control path_queries)" 1
}

teardown() {
	echo 60 >"$CACHE_TIME"
	control ignore 0
	control refuse 0
	control "$VM_DEVICE/1/manager_lid" 0xbfff
}

subnet_main add_host_b
