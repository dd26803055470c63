#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A server comes and goes under streams of stock clients, beside a catch-all.
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

SERVER=(--port 7600 --match 0:str=db)
STREAMS=(0 1 2)

setup() {
	spawn other cmfilter listen --port 7600 --reply other
	wait_for_line other.log listening
	generation=0
}

# A stream ends at its first failure, so one that still runs has had none.
start_streams() {
	local stream

	for stream in "${STREAMS[@]}"; do
		spawn "stream$stream" stock_client "$VM_ADDR" 7600 --data 646200 --count 1000000
	done
}

assert_streams_run() {
	local stream

	for stream in "${STREAMS[@]}"; do
		refute has_ended "stream$stream"
	done
}

is_served() {
	refute has_ended "$1"
	has_line "$1.log" "^reply: $server\$"
}

# Returns once the next server has answered every stream.
start_server() {
	local stream

	server=server$((++generation))
	spawn "$server" cmfilter listen "${SERVER[@]}" --reply "$server" "$@"
	((generation > 1)) || { wait_for_line "$server.log" listening && start_streams; }
	for stream in "${STREAMS[@]}"; do
		wait_for is_served "stream$stream"
	done
}

stop_server() {
	stop "$@"
	[[ $2 == KILL ]] || assert_eq "$status" 0
}

all_streams_wait() {
	assert_streams_run
	[[ $(cmfilter list --port 7600 --json) =~ \"waiting\":\ ?${#STREAMS[@]}[,}] ]]
}

# Also shows that the catch-all is there to take what it should not.
assert_nothing_went_astray() {
	assert_status 0 stock_client "$VM_ADDR" 7600 --data 7765620000
	assert_eq "$stdout" "reply: other"
	assert_streams_run
	wait_for_line other.log established
	refute has_line other.log request 2
	refute grep -v '^reply: server' stream*.log
	note "$(cat stream*.log | wc -l) connections to $generation servers"
}

test_holder_bridges_every_restart() {
	local signal

	spawn holder cmfilter hold "${SERVER[@]}" --for 60s
	wait_for_line holder.log holding
	start_server

	# Replaced at once, and then only when every stream is parked
	for signal in TERM KILL STOP TERM KILL STOP; do
		if [[ $signal == STOP ]]; then
			kill -STOP "${pid[$server]}"
			signal=KILL
		fi
		stop_server "$server" "$signal"
		((generation <= 3)) || wait_for all_streams_wait
		start_server
	done
	assert_nothing_went_astray
}

test_sharing_hands_over_without_a_holder() {
	local old signal

	start_server --share
	for signal in TERM KILL; do
		old=$server
		start_server --share
		stop_server "$old" "$signal"
	done
	start_server --share
	assert_nothing_went_astray
}

test_without_either_the_catch_all_gets_the_clients() {
	start_server
	stop "$server" KILL
	wait_for_line stream0.log '^reply: other$'
}

test_accepted_connection_ends_with_its_process() {
	spawn holder cmfilter hold "${SERVER[@]}"
	spawn server cmfilter listen "${SERVER[@]}"
	wait_for_line holder.log holding
	spawn client stock_client "$VM_ADDR" 7600 --data 646200 --wait
	wait_for_line server.log established

	stop server KILL
	finish client
	assert has_line client.log '^disconnected$'
}

tap_main
