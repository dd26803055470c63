#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A program sees the same events, values and errors with "cmfilter run" as without.
# The scenarios are in cm_trace/.

# shellcheck source=tools/testing/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

for scenario in timewait refusals misuse notify bindings old_commands polling order \
	acknowledgements synchronous threads descriptor_limit descriptors fork daemon \
	signals stale_reply tidying_elsewhere tidying_meanwhile tidying_stderr tidying_during_fork \
	edges early_disconnect stale_request; do
	eval "test_$scenario() { same_trace $scenario; }"
done

test_tidying() {
	EXPECTED_WARNING="by a direct system call" same_trace tidying
}

test_hard_limit() {
	goes_on_at_the_limit server "RDMA_CM_EVENT_REJECTED 28"
}

test_another_port_space_does_not_bypass_the_filter() {
	IB_SPACE=1 assert_status 1 cmfilter run --port "$PORT" -- cm_trace listen_native :: "$PORT"
	assert_contains "$stderr" "a filter needs an IP address"
}

# As MPItrampoline opens its MPI. The loader must still search where the program says.
test_a_deeply_bound_library_is_filtered() {
	local deep=$CMF_BUILD/selftests/deep how

	for how in "deep $deep/" "deep " "deep \$ORIGIN/" "plain " "plain \$ORIGIN/"; do
		# shellcheck disable=SC2086 # two words
		start server -- "$deep/deep_bind" ${how}cm_trace.so show_request "$VM_ADDR" "$PORT"
		run cm_trace send_ab "$VM_ADDR" "$PORT"
		finish server
	done
}

test_ipv6() {
	same_trace connect "$VM_ADDR6"
}

test_shared_channel() {
	EXPECTED_WARNING="listens unfiltered" same_trace shared_channel
}

test_device_removal() {
	needs_rdma_cm_to_report_removals
	same_trace_across vm_device_recreate removal
	same_trace_across vm_device_recreate connection_removal
}

# Without --pin's help the listens would be unfiltered, which the preload would say.
test_pin_leaves_clients_their_ports() {
	SERVER_OPTIONS=(--pin)
	same_trace any_port
	same_trace unbound_listen
}

test_wildcard_of_the_other_family() {
	SERVER_OPTIONS=(--addr "$VM_ADDR")
	EXPECTED_WARNING='\[::\]:7471 gets no requests' same_trace both_families
	SERVER_OPTIONS=(--from "$VM_ADDR6")
	EXPECTED_WARNING='0.0.0.0:7471 gets no requests' same_trace both_families "$VM_ADDR6"
}

tap_main
