#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# --dev, and cmfilter listen while its device goes and comes.
# vm: cpus=1
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

teardown() {
	vm_device_restore
}

test_listeners_let_go_of_a_removed_device() {
	listener connected
	listener datagram --udp
	reaches datagram --udp
	spawn client stock_client "$VM_ADDR" "$PORT" --message hello --wait
	wait_for_line client.log '^echo: hello'

	# Removal ends only once every verbs context is closed.
	spawn removal vm_device_del
	finish removal
	wait_for_line connected.log '^(device_removed|disconnected) id=1'
	wait_for_line connected.log '^device_removed index='

	listener early --match 0:u8=1
	assert_contains "$(<early.log)" "no RDMA device yet"
	fails 1 "no RDMA device yet" cmfilter connect "$VM_ADDR" --port "$PORT"

	vm_device_add
	reaches connected --message again
	reaches datagram --udp --message again
	reaches early --data 0:u8=1
}

test_a_devices_only_port_is_the_device() {
	listener port --dev "$VM_DEVICE/1"
	assert_contains "$(<port.log)" "filter=\"--dev $VM_DEVICE\""
	reaches port
	fails 1 "the same filter" cmfilter listen --port "$PORT" --dev "$VM_DEVICE"
	assert_status 0 cmfilter explain --port "$PORT" --dev " $VM_DEVICE/01 "
	fails 1 "has no port 2" cmfilter listen --port "$PORT" --dev "$VM_DEVICE/2"
}

test_a_name_follows_its_device() {
	start holder hold --port "$PORT" --dev "$VM_DEVICE" --for 60s
	listener first --dev "$VM_DEVICE"
	vm_device_recreate
	reaches first

	vm_device_del
	stop first
	assert_contains "$(cmfilter list)" "--dev $VM_DEVICE"
	fails 1 "no RDMA device yet" cmfilter listen --port "$PORT" --dev absent
	fails 1 "has no port 2" cmfilter listen --port "$PORT" --dev "$VM_DEVICE/2"
	listener second --dev "$VM_DEVICE/1"
	assert_contains "$(<second.log)" "$VM_DEVICE is absent"

	vm_device_add
	reaches second
	assert_contains "$(cmfilter list)" " filters=1 "
}

tap_main
