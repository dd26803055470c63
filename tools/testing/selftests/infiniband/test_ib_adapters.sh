#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# One host with two adapters, the second with two ports, and a container. Here all
# namespaces see all adapters, and only the interfaces are theirs.
# vm: fabric=ib timeout=900
# shellcheck source=tools/testing/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"

# hand_over NETDEV NAMESPACE ADDRESS...
hand_over() {
	ip netns add "$2"
	ip link set "$1" netns "$2"
	on "$2" subnet up "$1" "${@:3}"
}

add_second_adapter() {
	control ports 2
	subnet plug vib1 ib1 10.1.0.1/24 10.1.0.9/24 fd01::1/64
	subnet up ib2 10.2.0.1/24
	control ports 1
}

# pin ADDRESS NETDEV: every interface answers ARP for every address, so choose for the client
pin() {
	echo "neighbour replace $1 dev ib3 lladdr $(<"/sys/class/net/$2/address")"
}

add_client() {
	subnet plug vib2 ib3
	hand_over ib3 client 192.0.2.2/24 2001:db8::2/64 10.1.0.2/24 fd01::2/64 10.2.0.2/24
	{
		pin 10.1.0.1 ib1
		pin 10.2.0.1 ib2
		pin "$VM_ADDR" ib0
		# The detour: an address of the first adapter, reached through the second.
		echo "route add $VM_ADDR2 dev ib3 src 10.1.0.2"
		pin "$VM_ADDR2" ib1
		# And one of the second adapter's first port, reached through its other.
		echo "route add 10.1.0.9 dev ib3 src 10.2.0.2"
		pin 10.1.0.9 ib2
	} | on client ip -batch -
}

add_container() {
	control vib0/1/pkeys 0xffff,0x8001,0x8002
	control vib2/1/pkeys 0xffff,0x8002,0x8001
	subnet partition ib0 8001
	hand_over ib0.8001 container 10.8.0.1/24
	on client subnet partition ib3 8001 10.8.0.2/24
}

test_filters_tell_adapters_and_their_ports_apart() {
	start first listen --job 7 --dev vib0 --reply first
	start second listen --job 7 --dev vib1 --reply second
	start upper listen --job 7 --dev vib1/2 --reply upper
	answers first client "$VM_ADDR" --job 7
	answers second client fd01::1 --job 7
	answers upper client 10.2.0.1 --job 7
}

test_a_request_leaves_by_the_port_of_its_route() {
	rping_server client 0.0.0.0 "$PORT"
	assert_status 0 cmfilter connect 10.2.0.2 --port "$PORT"
	assert_contains "$stdout" device=vib1
}

test_an_address_is_not_reached_through_another_adapter() {
	rping_server a "$VM_ADDR2" 7000
	stock_is_rejected client "$VM_ADDR2" 7000
	assert_status 0 rping_client a "$VM_ADDR2" 7000

	listener bound --addr "$VM_ADDR2"
	is_rejected client "$VM_ADDR2" --port "$PORT"
	answers bound a "$VM_ADDR2" --port "$PORT"

	listener datagram --addr "$VM_ADDR2" --udp
	is_rejected client "$VM_ADDR2" --port "$PORT" --udp
}

test_nor_is_an_unmodified_server_that_is_bound_to_it() {
	spawn server cmfilter run --port "$PORT" -- rping -s -a "$VM_ADDR2" -p "$PORT" -C 2
	wait_for is_listed " listener "
	stock_is_rejected client "$VM_ADDR2" "$PORT"
	assert_status 0 rping_client a "$VM_ADDR2" "$PORT"
}

test_but_a_wildcard_is() {
	rping_server a 0.0.0.0 7000
	assert_status 0 rping_client client "$VM_ADDR2" 7000
	listener any --addr 0.0.0.0
	answers any client "$VM_ADDR2" --port "$PORT"
	assert has_line any.log "local=$VM_ADDR2:$PORT device=vib1"
}

test_another_port_of_the_same_adapter_will_do() {
	rping_server a 10.1.0.9 7000
	assert_status 0 rping_client client 10.1.0.9 7000
	listener bound --addr 10.1.0.9
	answers bound client 10.1.0.9 --port "$PORT"
}

test_the_host_gets_no_request_that_is_meant_for_a_container() {
	rping_server a 0.0.0.0 7000
	run rping_client client 10.8.0.1 7000
	assert_contains "$stderr" RDMA_CM_EVENT_REJECTED

	listener port
	is_rejected client 10.8.0.1 --port "$PORT"
	start job listen --job 7 --reply job
	is_rejected client 10.8.0.1 --job 7
	assert_json "$(cmfilter list --job 7 --json)" \
		'.[0].services[0].refused | .namespace == 1 and add == 1'
	answers job client "$VM_ADDR" --job 7
}

test_a_container_gets_those() {
	local service

	for service in "--port=$PORT" --job=7; do
		start "host$service" listen "$service" --reply host
		start_on container "inner$service" listen "$service" --reply inner
		answers inner client 10.8.0.1 "$service"
		answers host client "$VM_ADDR" "$service"
	done
}

# The client finds the server's GID in a table, as it would without IP.
test_a_partition_without_an_interface_is_the_hosts() {
	on client subnet partition ib3 8002 10.9.0.2/24
	pin 10.9.0.1 ib0 | sed s/ib3/ib3.8002/ | on client ip -batch -
	start job listen --job 7 --reply job
	answers job client 10.9.0.1 --job 7

	rping_server a 0.0.0.0 7000
	run rping_client client 10.9.0.1 7000
	assert_contains "$stderr" RDMA_CM_EVENT_REJECTED
	listener port
	assert_status 1 on client cmfilter connect 10.9.0.1 --port "$PORT"
	assert_contains "$stdout" rejected
}

subnet_main add_second_adapter add_client add_container
