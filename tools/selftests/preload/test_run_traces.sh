#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A program sees the same events, values and errors with "cmfilter run" as without.
# The scenarios are in cm_trace/.

# shellcheck source=tools/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

test_ipv6() {
	same_trace connect "$VM_ADDR6"
}

test_timewait() {
	same_trace timewait
}

test_refusals() {
	same_trace refusals
}

test_misuse() {
	same_trace misuse
}

test_notify() {
	same_trace notify
}

test_bindings() {
	same_trace bindings
}

test_old_commands() {
	same_trace old_commands
}

test_shared_channel() {
	EXPECTED_WARNING="listens unfiltered" same_trace shared_channel
}

test_polling() {
	same_trace polling
}

test_order() {
	same_trace order
}

test_acknowledgements() {
	same_trace acknowledgements
}

test_synchronous() {
	same_trace synchronous
}

test_threads() {
	same_trace threads
}

test_descriptor_limit() {
	same_trace descriptor_limit
}

test_descriptors() {
	same_trace descriptors
}

test_fork() {
	same_trace fork
}

test_daemon() {
	same_trace daemon
}

test_signals() {
	same_trace signals
}

test_device_removal() {
	same_trace_across vm_device_recreate removal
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
