#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A holder covers a server however that binds, or says what it lacks; and keeps its time.

# shellcheck source=tools/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

DEADLINE=/sys/module/ib_cm_filter/parameters/deadline

setup() {
	read -r old_deadline <"$DEADLINE"
}

teardown() {
	echo "$old_deadline" >"$DEADLINE"
}

# hold NAME OPTION...
hold() {
	spawn "$1" cmfilter hold --port "$PORT" "${@:2}"
	wait_for_line "$1.log" ^holding
}

# server NAME ADDRESS OPTION...
server() {
	start "$1" "${@:3}" -- rdma_server -s "$2" -p "$PORT"
}

is_parked() {
	[[ $(cmfilter list --port "$PORT" --json) =~ \"waiting\":\ ?1 ]]
}

# restart_with_advice ADDRESS CLIENT_ADDRESS ADVICE OPTION...
restart_with_advice() {
	local advice

	read -ra advice <<<"$3"
	hold early "${@:4}"
	server old "$1" "${@:4}"
	wait_for_line old.log "^cmfilter: process ${pid[early]} .* a holder with $3\$"
	stop early
	assert_status 0 cmfilter hold --port "$PORT" "${@:4}" -- true
	assert_match "$stderr" "^cmfilter: process ${pid[old]} .* a holder with $3\$"

	hold holder "${@:4}" "${advice[@]}"
	spawn other cmfilter listen --port "$PORT" "${@:4}"
	wait_for_line other.log ^listening
	stop old KILL
	spawn client rdma_client -s "$2" -p "$PORT"
	wait_for is_parked
	spawn new cmfilter run --port "$PORT" "${@:4}" -- rdma_server -s "$1" -p "$PORT"
	finish client
	refute grep cmfilter: holder.log new.log
	refute has_line other.log ^request
}

test_server_bound_to_one_address() {
	restart_with_advice "$VM_ADDR" "$VM_ADDR" "--addr $VM_ADDR"
}

test_server_bound_to_an_ipv6_address_and_a_device() {
	restart_with_advice "$VM_ADDR6" "$VM_ADDR6" "--addr $VM_ADDR6" --dev "$VM_DEVICE"
}

test_server_of_one_family() {
	restart_with_advice 0.0.0.0 "$VM_ADDR2" "--addr 0.0.0.0/0"
	stop other
	refute rdma_client -s "$VM_ADDR6" -p "$PORT"
}

test_server_of_both_families_needs_no_advice() {
	hold early
	server server ::
	hold late
	refute grep cmfilter: early.log server.log late.log
}

test_a_holder_of_a_whole_family_is_too_wide_for_one_address() {
	hold family --addr 0.0.0.0/0
	server server "$VM_ADDR"
	wait_for_line server.log "process ${pid[family]} .* a holder with --addr $VM_ADDR\$"
}

test_overlap_says_what_to_add() {
	local options

	server server "$VM_ADDR"
	for options in "--dev $VM_DEVICE" "--from $VM_ADDR2"; do
		# shellcheck disable=SC2086 # two words
		assert_status 1 cmfilter hold --port "$PORT" $options -- true
		assert_match "$stderr" "--addr $VM_ADDR.*add"
		# shellcheck disable=SC2086
		assert cmfilter hold --port "$PORT" $options --addr "$VM_ADDR" -- true
	done
	stop server KILL

	hold holder --dev "$VM_DEVICE"
	assert_status 255 cmfilter run --port "$PORT" -- rdma_server -p "$PORT"
	assert_match "$stderr" "adds --addr 0.0.0.0/0, .*process ${pid[holder]} .*--addr too"
}

test_time_is_honoured_or_refused() {
	local hold=(cmfilter hold --port "$PORT")

	assert_status 2 "${hold[@]}" --for 1h -- true
	assert_contains "$stderr" "960s at most"
	assert_status 1 "${hold[@]}" --for 901s -- touch started
	assert_match "$stderr" "after 900s; .*raise $DEADLINE"
	refute test -e started
	assert "${hold[@]}" --for 15m -- true

	echo 7200 >"$DEADLINE"
	assert "${hold[@]}" --for 16m -- true
	assert_status 2 "${hold[@]}" --for 961s -- true

	echo 5 >"$DEADLINE"
	assert_status 0 "${hold[@]}" -- true
	assert_match "$stdout" 'hold_ms=5000$'
}

tap_main
