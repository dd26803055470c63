#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A program sees the same events, values and errors with "cmfilter run --job" as without.
# The scenarios are in preload/cm_trace/.

# shellcheck source=tools/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

# Several scenarios want the reject of a port that has no listener.
RUN_OPTIONS=(--job 4711 --wait 0)

same_traces() {
	local scenario

	for scenario; do
		same_trace "$scenario"
	done
}

test_handshakes() {
	same_traces connect timewait refusals misuse notify
}

test_clients() {
	same_traces client_steps client_misuse
	same_trace client_steps "$VM_ADDR6"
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
	same_traces threads descriptor_limit descriptors
}

test_processes() {
	same_traces fork signals
}

test_datagrams_stay_with_the_host() {
	EXPECTED_WARNING="made no connection" same_trace datagram
}

test_device_removal() {
	same_trace_across vm_device_recreate removal
	EXPECTED_WARNING="made no connection" same_trace_across vm_device_recreate client_removal
}

teardown() {
	[[ $VM_FABRIC == ib ]] || ip link set "$VM_NETDEV" arp off
}

tap_main
