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
	same_trace shared_channel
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

# trace_removal NAME [WRAPPER...]
trace_removal() {
	spawn "$1" "${@:2}" cm_trace removal "$VM_ADDR" "$PORT"
	wait_for_line "$1.log" ^waiting
	vm_rxe_recreate
	finish "$1"
}

test_device_removal() {
	trace_removal stock
	trace_removal filtered cmfilter run --port "$PORT" --
	assert_traces_equal "$(<stock.log)" "$(<filtered.log)"
}

tap_main
