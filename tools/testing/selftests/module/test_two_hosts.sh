#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Routing across a link. Both guests run each case, as server and as client.
# vm: pair
# shellcheck disable=SC2153 # the guest sets the VM_ variables
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

OTHER_GUEST=$((1 - VM_INDEX))

# serve NAME ARGUMENT...: a listener whose reply names it and its guest
serve() {
	spawn "$1" cmfilter listen "${@:2}" --reply "$1@$VM_INDEX"
	wait_for_line "$1.log" listening
}

# assert_served_by NAME COMMAND...: by the other guest's NAME, with a working queue pair
assert_served_by() {
	assert_status 0 "${@:2}" --message ping
	assert_contains "$stdout" "$1@$OTHER_GUEST"
	assert_contains "$stdout" ping
}

test_stock_clients_by_data() {
	local host

	serve one --port 7500 --match 0:u8=1
	serve two --port 7500 --match 0:u8=2
	vm_barrier listening

	for host in "$VM_PEER_ADDR" "$VM_PEER_ADDR6"; do
		assert_served_by one stock_client "$host" 7500 --data 01
		assert_served_by two stock_client "$host" 7500 --data 02
		assert_status 1 stock_client "$host" 7500 --data 03
		assert_contains "$stdout" "reason 8"
	done
	vm_barrier served
	wait_for_line one.log disconnected 2
}

test_stock_clients_by_address() {
	serve first --port 7501 --addr "$VM_ADDR"
	serve second --port 7501 --addr "$VM_ADDR2"
	serve six --port 7501 --from "$VM_PEER_ADDR6"
	vm_barrier listening

	assert_served_by first stock_client "$VM_PEER_ADDR" 7501
	assert_served_by second stock_client "$VM_PEER_ADDR2" 7501
	assert_served_by six stock_client "$VM_PEER_ADDR6" 7501
	vm_barrier served
}

test_job_service_by_its_last_byte() {
	local host

	serve last --job 7502 --match 91:u8=9
	serve rest --job 7502
	vm_barrier listening

	for host in "$VM_PEER_ADDR" "$VM_PEER_ADDR6"; do
		assert_served_by last cmfilter connect "$host" --job 7502 --data 91:u8=9
		assert_served_by rest cmfilter connect "$host" --job 7502 --data 91:u8=8
	done
	vm_barrier served
}

test_killed_server_disconnects_its_client() {
	serve server --port 7503
	vm_barrier listening
	spawn client stock_client "$VM_PEER_ADDR" 7503 --wait
	wait_for_line client.log "reply: server@$OTHER_GUEST"
	wait_for_line server.log established
	vm_barrier connected

	stop server KILL
	finish client
	assert has_line client.log disconnected
}

has_given_up_on() {
	[[ $(ip neigh show "$1") == *FAILED* ]]
}

test_retry_reaches_a_host_that_comes_late() {
	local late=${VM_ADDR%.*}.20$VM_INDEX peer_late=${VM_ADDR%.*}.20$OTHER_GUEST

	serve server --job 7504
	spawn client cmfilter connect "$peer_late" --job 7504 --retry
	wait_for has_given_up_on "$peer_late"
	vm_barrier unanswered

	ip address add "$late/24" dev "$VM_NETDEV"
	wait_for_line client.log "server@$OTHER_GUEST"
	vm_barrier reached
	ip address del "$late/24" dev "$VM_NETDEV"
}

tap_main
