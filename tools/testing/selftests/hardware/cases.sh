#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What "make test-hardware" runs. These need no privilege, and connect only to the host's
# own address, on one port and on jobs of their own. The other selftests are not safe
# there: ib_cm could take their invented queue pairs for those of live connections.
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"
# shellcheck source=tools/testing/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

ADDRESS=$HARDWARE_ADDRESS
PORT=$HARDWARE_PORT

# echoes NAME OPTION...
echoes() {
	assert_status 0 cmfilter connect "$ADDRESS" --timeout 30 --message hello "${@:2}"
	assert_contains "$stdout" "reply=\"$1\""
	assert_contains "$stdout" 'echo message="hello"'
}

need_rping() {
	type -P rping >/dev/null || skip "rping is not installed"
}

has_stock_listener() {
	! has_ended "$1" || fail "$1 ended without listening"
	[[ $(rdma resource show cm_id) == *LISTEN*" pid ${pid[$1]} "* ]]
}

# If this fails, the fault is not the module's.
test_rdma_cm_works_without_the_module() {
	need_rping
	spawn server rping -s -a "$ADDRESS" -p "$PORT" -C 2
	wait_for has_stock_listener server
	assert_status 0 timeout 60 rping -c -a "$ADDRESS" -p "$PORT" -C 2 -v
	assert_contains "$stdout" rdma-ping-1
}

test_filters_share_a_port() {
	listener one --match 0:u8=1
	listener two --match 0:u8=2
	echoes two --port "$PORT" --data 0:u8=2
	echoes one --port "$PORT" --data 0:u8=1
	assert_status 1 cmfilter connect "$ADDRESS" --port "$PORT" --data 0:u8=3
	assert_contains "$stdout" "rejected reason=8"
}

test_a_stock_client_is_served() {
	listener server --match 0:u8=1
	assert_status 0 timeout 60 stock_client "$ADDRESS" "$PORT" --data 01 --message hello
	assert_contains "$stdout" "echo: hello"
}

test_a_job_has_all_92_bytes() {
	start rank listen --sid auto --match 91:u8=7 --reply rank
	assert_match "$(<rank.log)" 'sid=(0x[[:xdigit:]]+)'
	echoes rank --sid "${BASH_REMATCH[1]}" --data 91:u8=7
}

test_datagrams() {
	listener server --udp --match 0:u8=1
	echoes server --port "$PORT" --udp --data 0:u8=1
}

test_a_holder_keeps_a_request() {
	start holder hold --port "$PORT" --match 0:u8=1 --for 60s
	spawn client cmfilter connect "$ADDRESS" --port "$PORT" --data 0:u8=1 --message hello
	wait_for is_listed 'waiting=1 '
	listener late --match 0:u8=1
	finish client
}

test_an_unmodified_program() {
	need_rping
	spawn server cmfilter run --port "$PORT" --match 52:be32=1 -- \
		rping -s -a "$ADDRESS" -p "$PORT" -C 2
	wait_for is_listed ' listener '
	assert_status 0 cmfilter run --port "$PORT" --data 52:be32=1 -- \
		timeout 60 rping -c -a "$ADDRESS" -p "$PORT" -C 2 -v
	assert_contains "$stdout" rdma-ping-1
}

test_the_job_example() {
	start_job 1 3 --job "test-hardware-$$" --hosts "$ADDRESS"
	finish_job 1 3
}

tap_main
