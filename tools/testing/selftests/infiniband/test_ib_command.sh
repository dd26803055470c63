#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The command and the library where InfiniBand differs: paths, ports and partitions.
# vm: fabric=ib
# shellcheck source=tools/testing/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"

teardown() {
	control refuse 0
}

test_a_refused_path_query_is_called_one() {
	listener server
	assert_status 0 on b cmfilter connect "$VM_ADDR" --port "$PORT"
	control refuse 1000
	fails 1 "looking for a path" on b cmfilter connect "$VM_ADDR" --job 1 --timeout 1s
	fails 1 "no path leads there" on b cmfilter connect "$VM_ADDR" --port "$PORT" --udp
}

test_a_filter_can_name_one_of_two_ports() {
	control ports 2
	subnet plug dual dual1 198.51.100.1/24
	control ports 1
	listener whole --dev dual
	listener second --dev dual/2
	assert_contains "$(cmfilter list)" "--dev dual/2"
	fails 1 "has no port 3" cmfilter listen --port "$PORT" --dev dual/3
	VM_ADDR=198.51.100.1 reaches whole
	listener first --dev dual/1
	VM_ADDR=198.51.100.1 reaches first

	assert_status 0 cmfilter explain --port "$PORT" --dev dual/2
	assert_contains "$stdout" " pid=${pid[second]} "
	assert_status 0 cmfilter explain --port "$PORT" --dev dual
	assert_contains "$stdout" " pid=${pid[first]} "
}

# Two limited members cannot talk, so the server must not answer in kind.
test_datagrams_use_the_full_membership() {
	control "$VM_DEVICE/1/pkeys" 0xffff,0x0002,0x8002
	control b/1/pkeys 0xffff,0x0002
	subnet partition "$VM_NETDEV" 8002 203.0.113.1/24
	on b subnet partition ib0 8002 203.0.113.2/24
	listener server --udp
	assert_status 0 on b cmfilter connect 203.0.113.1 --port "$PORT" --udp --message hi \
		--timeout 20s
	assert_contains "$stdout" 'echo message="hi"'
}

has_given_up_arp() {
	[[ $(on b ip neighbour show "$1") == *FAILED* ]]
}

test_a_datagram_client_asks_a_silent_host_again() {
	local late=192.0.2.9

	on b ip ntable change name arp_cache dev ib0 mcast_probes 1 retrans 100
	listener server --udp
	spawn_on b client cmfilter connect $late --port "$PORT" --udp --message hi --timeout 50s
	wait_for has_given_up_arp $late
	ip address add $late/24 dev "$VM_NETDEV"
	finish client
	assert has_line client.log 'echo message="hi"'
}

subnet_main add_host_b
