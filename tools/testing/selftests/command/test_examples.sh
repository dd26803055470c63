#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The echo server and client of tools/examples.
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

PATH=$CMF_BUILD/examples:$PATH

test_the_server_echoes_for_one_client_after_another() {
	spawn server echo_server "$PORT" 0:str=db
	await_ready server
	assert_status 0 echo_client "$VM_ADDR" "$PORT" 'a message' 0:str=db
	assert_eq "$stdout" "echo: a message"
	assert_status 0 stock_client "$VM_ADDR" "$PORT" --data 6462 --message ping
	assert_eq "$stdout" $'reply: hello\necho: ping'
	assert_status 1 echo_client "$VM_ADDR" "$PORT" 'a message' 0:str=web
	assert_contains "$stderr" "rejected: no listener"
}

test_the_server_echoes_many_messages() {
	spawn server echo_server "$PORT"
	await_ready server
	assert_status 0 timeout 60 rping -c -a "$VM_ADDR" -p "$PORT" -C 5
}

tap_main
