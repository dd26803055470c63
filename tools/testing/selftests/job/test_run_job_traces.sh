#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A program sees the same events, values and errors with "cmfilter run --job" as without.
# The scenarios are in preload/cm_trace/.

# shellcheck source=tools/testing/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

# Several scenarios want the reject of a port that has no listener.
RUN_OPTIONS=(--job 4711 --wait 0)
SETTINGS=/sys/kernel/config/rdma_cm/$VM_DEVICE
UCMA=/dev/infiniband/rdma_cm
UCMA_BY_NUMBER=/dev/char/$(</sys/class/misc/rdma_cm/dev)

same_traces() {
	local scenario

	for scenario; do
		same_trace "$scenario"
	done
}

survives_removal() {
	# A sanitizer's search for leaks would spin without a descriptor.
	[[ $1 != *limit ]] || local -x LSAN_OPTIONS=detect_leaks=0

	spawn program cmfilter run "${RUN_OPTIONS[@]}" -- cm_trace "$1" "$VM_ADDR" "$PORT"
	wait_for_line program.log ^waiting
	spawn removal vm_device_recreate
	finish program
	finish removal
	assert_match "$(<program.log)" $': ok\ndone'
}

test_handshakes() {
	same_traces connect timewait refusals misuse notify stale_reply
}

test_what_programs_rely_on() {
	same_traces edges early_disconnect stale_request crossed_connects source_ports
	RUN_OPTIONS=(--job 4711 --wait 900s)
	same_trace nobody_can_come
	[[ $VM_FABRIC == ib ]] || assert_contains "$stock" ADDR_ERROR
}

test_clients() {
	same_traces client_steps client_misuse
	same_trace client_steps "$VM_ADDR6"
}

test_a_type_of_service_of_0_overrides_the_default() {
	[[ $VM_FABRIC == roce ]] || skip "only RoCE has a default"
	[[ -d /sys/kernel/config ]] || skip "this kernel has no configfs"
	[[ -d ${SETTINGS%/*} ]] || mount -t configfs none /sys/kernel/config
	mkdir "$SETTINGS"
	echo 96 >"$SETTINGS/ports/1/default_roce_tos"
	# The module's cache still has the old default for an address that other cases use.
	same_trace client_steps "$VM_ADDR2"
	assert_match "$stock" "class=96.*class=104.*class=32.*class=0"
}

test_absent_host() {
	ip link set "$VM_NETDEV" arp on
	same_trace absent_host
}

test_binds() {
	same_traces bindings bind_conflicts address_reuse any_port unbound_listen both_families
}

test_channels() {
	same_traces old_commands shared_channel polling order migrate acknowledgements synchronous
}

test_threads_and_descriptors() {
	same_traces threads descriptor_limit descriptors tidying_elsewhere tidying_meanwhile
	EXPECTED_WARNING="by a direct system call" same_trace tidying
}

test_hard_limit() {
	goes_on_at_the_limit server "RDMA_CM_EVENT_REJECTED 28"
	goes_on_at_the_limit client "Too many open files"
}

test_processes() {
	same_traces fork signals
}

test_datagrams_stay_with_the_host() {
	EXPECTED_WARNING="made no connection" same_trace datagram
}

test_device_removal() {
	needs_rdma_cm_to_report_removals
	same_trace_across vm_device_recreate removal
	EXPECTED_WARNING="made no connection" same_trace_across vm_device_recreate client_removal
	same_trace_across vm_device_recreate connection_removal
}

test_a_removal_at_the_hard_limit() {
	needs_rdma_cm_to_report_removals
	survives_removal removal_at_the_limit
}

# On the debug kernel, rdma_cm's turn comes only once the program has let go of the device.
test_a_program_hears_of_a_removal_before_rdma_cm() {
	survives_removal lone_removal
	survives_removal lone_removal_at_the_limit
}

test_multicast_goes_on_after_a_removal() {
	local -x SECOND_ADDR=198.51.100.1

	if [[ $VM_FABRIC == ib ]]; then
		subnet plug second second0 "$SECOND_ADDR/24"
	else
		ip link add second0 up type dummy
		ip address add "$SECOND_ADDR/24" dev second0
		rdma link add second type rxe netdev second0
	fi
	survives_removal multicast_at_the_limit
}

test_a_removal_where_rdma_cm_has_only_a_number() {
	needs_rdma_cm_to_report_removals
	mkdir -p /dev/char
	mv "$UCMA" "$UCMA_BY_NUMBER"
	survives_removal connection_removal
}

teardown() {
	[[ -e $UCMA ]] || mv "$UCMA_BY_NUMBER" "$UCMA"
	[[ ! -e /sys/class/infiniband/second ]] || rdma link delete second
	[[ ! -e /sys/class/net/second0 ]] || ip link delete second0
	if [[ -d $SETTINGS ]]; then
		echo 0 >"$SETTINGS/ports/1/default_roce_tos"
		rmdir "$SETTINGS"
	fi
	[[ $VM_FABRIC == ib ]] || ip link set "$VM_NETDEV" arp off
}

tap_main
