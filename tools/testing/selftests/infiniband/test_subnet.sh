#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The virtual subnet itself, judged by stock programs alone.
# vm: fabric=ib
# shellcheck source=tools/testing/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"

pings() {
	on "$1" ping -c 1 -W 20 "${@:2}"
}

test_ping_crosses_ipoib() {
	assert_contains "$(ibv_devinfo)" $'link_layer:\t\tInfiniBand'
	assert pings b "$VM_ADDR"
	assert pings b "$VM_ADDR6"
	assert pings a 192.0.2.2 -s 20000
}

test_rping_moves_data() {
	rping_server a :: "$PORT"
	control path_queries 0
	assert_status 0 rping_client b "$VM_ADDR" "$PORT" -S 60000
	assert_eq "$stderr" "${stderr/data mismatch/}"
	assert_status 0 rping_client b "$VM_ADDR6" "$PORT" -v
	assert_contains "$stdout" "rdma-ping-1: BCDEF"
	assert_eq "$(control path_queries)" 2
	assert_eq "$(control last_service_id)" "$(printf %#018x $((0x1060000 + PORT)))"
}

test_multicast_reaches_a_member() {
	spawn receiver stdbuf -oL mckey -m 239.1.1.1 -b "$VM_ADDR"
	wait_for_line receiver.log "receiving data"
	assert_status 0 on b timeout 60 mckey -s -m 239.1.1.1 -b 192.0.2.2
	finish receiver
}

test_the_administrator_can_refuse_and_ignore() {
	rping_server a "$VM_ADDR" "$PORT"
	control refuse 1
	run rping_client b "$VM_ADDR" "$PORT"
	assert_contains "$stderr" "RDMA_CM_EVENT_ROUTE_ERROR, error -22"
	control ignore 1000
	run rping_client b "$VM_ADDR" "$PORT"
	control ignore 0
	assert_contains "$stderr" "RDMA_CM_EVENT_ROUTE_ERROR, error -110"
	assert_status 0 rping_client b "$VM_ADDR" "$PORT"
}

port_is() {
	[[ $(on b rdma link show b/1) == *"$1"* ]]
}

test_a_port_goes_down_and_returns_with_another_lid() {
	rping_server b 192.0.2.2 "$PORT"
	control b/1/link 0
	wait_for port_is "state DOWN"
	refute ping -c 1 -W 1 192.0.2.2
	control b/1/lid 0x99
	control b/1/link 1
	wait_for port_is "lid 153 "
	wait_for rping_client a 192.0.2.2 "$PORT"
}

test_the_subnet_unloads() {
	subnet clear
	vm_device_add
	rmmod ib_subnet
	refute test -e /sys/class/infiniband/vib0
	modprobe ib_subnet
}

subnet_main add_host_b
