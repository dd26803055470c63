#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Jobs that share a host, as their ranks and as ib_cm see them.
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"
# shellcheck source=tools/testing/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

TRACING=/sys/kernel/tracing
PROBES=$TRACING/instances/job

# Every listen enters ib_cm by one of two functions, and every id leaves by a third.
trace_listens() {
	[[ -e $TRACING/kprobe_events ]] || skip "this kernel has no kprobes"
	cat >>"$TRACING/kprobe_events" <<-'END'
		p:job/listen ib_cm:ib_cm_listen id=$arg1:x64 device=+16($arg1):x64 service=$arg2:x64
		p:job/shared_listen ib_cm:ib_cm_insert_listen
		p:job/destroy ib_cm:ib_destroy_cm_id id=$arg1:x64
	END
	mkdir "$PROBES"
	echo 1 >"$PROBES/events/job/enable"
}

# Sets $listens to the calls so far for job $1, and $live to the devices of those not destroyed.
count_listens() {
	local -A devices=()
	local service line

	# The service ID is big-endian, and the probe has read it as little-endian.
	printf -v service '0x%x' $((($1 & 255) << 56 | ($1 >> 8) << 48 | 0x4d430210))
	listens=0
	cat "$PROBES/trace" >trace.txt
	while read -r line; do
		if [[ $line =~ \ listen:.*\ id=(.*)\ device=(.*)\ service=$service$ ]]; then
			devices[${BASH_REMATCH[1]}]=${BASH_REMATCH[2]}
			listens=$((listens + 1))
		elif [[ $line =~ \ destroy:.*\ id=(.*) ]]; then
			unset "devices[${BASH_REMATCH[1]}]"
		fi
	done <trace.txt
	live=("${devices[@]}")
}

assert_one_listen_on_each_of_two_devices() {
	count_listens "$1"
	assert_eq "$listens" 2
	assert_eq "${#live[@]}" 2
	assert test "${live[0]}" != "${live[1]}"
}

has_no_listen() {
	count_listens "$1"
	((${#live[@]} == 0))
}

teardown() {
	local job_pid

	# A device stays until its verbs contexts are closed.
	for job_pid in "${pid[@]}"; do
		kill -KILL "$job_pid" 2>/dev/null
	done
	if [[ -d /sys/class/net/jobs0 ]]; then
		rdma link delete jobs
		[[ $VM_FABRIC == ib ]] || ip link delete jobs0
	fi
	if [[ -d $PROBES ]]; then
		echo 0 >"$PROBES/events/job/enable"
		rmdir "$PROBES"
		printf -- '-:job/%s\n' listen shared_listen destroy >>"$TRACING/kprobe_events"
	fi
}

# Two jobs, and a second step of the first.
test_same_ranks_never_cross() {
	local job rank

	close_gate
	# Each request for rank 0 is sent while the wrong rank 0 is there for it.
	start_rank 800.0 0 3 "${GATE[@]}"
	wait_for_line 800.0.0.log listening
	for job in 66337.0 800.1 800.0; do
		for rank in 2 1; do
			start_rank "$job" "$rank" 3 "${GATE[@]}"
		done
	done
	for job in 66337.0 800.1; do
		wait_for_line "$job.2.log" "connected from rank 1"
		start_rank "$job" 0 3 "${GATE[@]}"
	done
	for job in 800.0 66337.0 800.1; do
		wait_at_gate "$job" 0 1 2
	done
	open_gate

	for job in 800.0 66337.0 800.1; do
		finish_job "$job" 3
		assert_ring "$job" 3
	done
}

test_ib_cm_holds_one_listen_for_each_job_and_device() {
	trace_listens
	if [[ $VM_FABRIC == ib ]]; then
		subnet plug jobs jobs0
	else
		ip link add jobs0 up type dummy
		rdma link add jobs type rxe netdev jobs0
	fi

	close_gate
	start_job 801 2 "${GATE[@]}"
	start_job 802 8 "${GATE[@]}"
	wait_at_gate 801 0 1
	wait_at_gate 802 {0..7}
	assert_one_listen_on_each_of_two_devices 801
	assert_one_listen_on_each_of_two_devices 802
	refute has_line trace.txt " listen:" 5
	refute has_line trace.txt " shared_listen:"

	open_gate
	finish_job 801 2
	finish_job 802 8
	wait_for has_no_listen 801
	wait_for has_no_listen 802
}

tap_main
