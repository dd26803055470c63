#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A holder covers a server however that binds, or says what it lacks; and keeps its time.

# shellcheck source=tools/testing/selftests/support/run.sh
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
	spawn "$1" cmfilter hold --port "$PORT" --for 60s "${@:2}"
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
	server old "$1" "${@:4}"
	spawn other cmfilter listen --port "$PORT" "${@:4}"
	wait_for_line other.log ^listening
	assert_status 0 cmfilter hold --port "$PORT" "${@:4}" -- true
	assert_match "$stderr" "^cmfilter: process ${pid[old]} [ -~]* a holder with $3\$"

	hold holder "${@:4}" "${advice[@]}"
	assert_status 0 cmfilter hold --port "$PORT" "${@:4}" -- true
	assert_eq "$stderr" ""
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

test_a_wider_holder_of_its_own_needs_no_advice() {
	hold early
	server old "$VM_ADDR"
	hold late
	stop old KILL
	spawn client rdma_client -s "$VM_ADDR" -p "$PORT"
	wait_for is_parked
	spawn new cmfilter run --port "$PORT" -- rdma_server -s "$VM_ADDR" -p "$PORT"
	finish client
	refute grep cmfilter: early.log old.log late.log new.log
}

test_a_paused_holder_covers_a_server_that_binds() {
	hold holder --paused
	server server "$VM_ADDR"
	spawn client rdma_client -s "$VM_ADDR" -p "$PORT"
	wait_for is_parked
	assert_contains "$(cmfilter explain --port "$PORT" --addr "$VM_ADDR")" outcome=parked
	assert cmfilter resume --port "$PORT"
	finish client
	refute grep cmfilter: holder.log server.log
}

test_advice_is_given_once_for_all_sharers() {
	server one "$VM_ADDR" --share --addr 0.0.0.0/0
	server two "$VM_ADDR" --share
	start other --addr 0.0.0.0/0 -- rdma_server -p "$PORT"
	assert_status 0 cmfilter hold --port "$PORT" --addr 0.0.0.0/0 -- true
	assert_match "$stderr" "^cmfilter: [ -~]* a holder with --addr $VM_ADDR\$"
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
