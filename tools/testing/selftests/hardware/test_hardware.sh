#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The report of "make test-hardware", with the guest as its host.
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

REPORT=$CMF_SRC/tools/testing/selftests/hardware/report

report() {
	env -u CMF_CASE -u VM_ADDR "${AS_NOBODY[@]}" "$REPORT" "$@"
}

describe_host() {
	cut -d ' ' -f 1 /proc/modules
	ip address
	ip route
	rdma link
}

test_it_passes_for_a_user_and_changes_nothing() {
	local before

	# As udev would
	chmod a+rw /dev/infiniband/{uverbs*,rdma_cm}
	before=$(describe_host)
	assert_status 0 report " $VM_ADDR"
	assert_contains "$stdout" "link $VM_DEVICE/1 "
	assert_match "$stdout" $'\n1\\.\\.8\n(ok [^#\n]*\n?){8}$'
	assert_eq "$(describe_host)" "$before"
}

test_it_takes_only_an_address_of_this_host() {
	local address

	for address in 192.0.2.200 guest0 192.0.2.0/24 default ''; do
		assert_status 2 report "$address"
		assert_contains "$stderr" "is not an IP address of this host"
	done
	assert_status 2 report "[$VM_ADDR6]" 65536
	assert_contains "$stderr" "is not a port"
}

test_it_does_not_load_the_module() {
	vm_module_unload
	run report "$VM_ADDR"
	refute test -d /sys/module/ib_cm_filter
	modprobe ib_cm_filter
	assert_eq "$status" 2
	assert_contains "$stderr" "ib_cm_filter is not loaded"
}

tap_main
