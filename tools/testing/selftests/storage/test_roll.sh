#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Clients of four connections each, and four unmodified servers on one port.
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

HOSTS=(101 102 103 104)
NETWORK=${VM_ADDR%.*}

has_gid() {
	grep -qs "ffff:.*:$(printf %02x%02x "${NETWORK##*.}" "$1")\$" \
		"/sys/class/infiniband/$VM_DEVICE"/ports/1/gids/?
}

setup() {
	printf "address add $NETWORK.%d/24 dev $VM_NETDEV\n" "${HOSTS[@]}" | ip -batch -
	[[ $VM_FABRIC == ib ]] || wait_for has_gid "${HOSTS[-1]}"
}

# One message to an address that has gone would stop rxe's connection manager for good.
teardown() {
	local sharers

	IFS='|' read -ra sharers <<<"$(sharer_pids 2>/dev/null)"
	kill -KILL "${pid[@]}" "${sharers[@]}" 2>/dev/null
	vm_device_del
	[[ $VM_FABRIC == ib ]] ||
		printf "address del $NETWORK.%d/24 dev $VM_NETDEV\n" "${HOSTS[@]}" | ip -batch -
	vm_device_add
}

has_sharers() {
	[[ $(cmfilter list --port "$PORT" 2>&1 | grep -c ' sharer ') == "$1" ]]
}

# servers COUNT OPTION... -- COMMAND...
servers() {
	local number

	for ((number = 0; number < $1; number++)); do
		spawn "server$number" cmfilter run --port "$PORT" --share "${@:2}"
	done
	wait_for has_sharers "$1"
}

# client HOST SESSIONS
client() {
	spawn "client$1" session_peer "$PORT" "$VM_ADDR" "$NETWORK.$1" "$2"
}

# Each server ends once it has had four connections, and moved data on them.
test_each_ucmatose_gets_one_whole_client() {
	local host

	servers 4 -- ucmatose -p "$PORT" -c 4 -C 1
	for host in "${HOSTS[@]}"; do
		spawn "client$host" ucmatose -p "$PORT" -c 4 -C 1 -s "$VM_ADDR" -b "$NETWORK.$host"
	done
	for host in "${!pid[@]}"; do
		finish "$host"
	done
}

test_balancing_by_connection_splits_a_client() {
	servers 2 --balance connections -- session_peer "$PORT"
	fails 1 "shares the filter with --balance connections; give the same" \
		cmfilter listen --port "$PORT" --addr 0.0.0.0 --balance clients
	fails 1 "--balance contradicts" cmfilter run --port "$PORT" --balance connections -- \
		cmfilter run --port "$PORT" --balance clients -- true
	client 101 100
	finish client101 1
	assert has_line client101.log 'split between'
}

is_served_by_one_of() {
	refute has_ended "$1"
	has_line "$1.log" "^session ($2)\$"
}

sharer_pids() {
	cmfilter list --port "$PORT" --json | jq -r '[.services[].members[].pid] | join("|")'
}

# Two clients stay connected, as NVMe hosts do, and two have one session after another.
test_the_manuals_roll_refuses_and_splits_nobody() {
	local host old new

	[[ $VM_FABRIC == ib || $(uname -r) != 5.10.* ]] ||
		skip "this rxe reuses a queue pair's number at once, which ib_cm finds stale"
	sed -n '/^ *#!\/bin\/sh/,/^ *done/s/^    //p' "$CMF_SRC/Documentation/storage.rst" >roll
	servers 4 -- session_peer "$PORT"
	old=$(sharer_pids)
	for host in "${HOSTS[@]}"; do
		client "$host" $((host % 2 * 1000000))
		wait_for is_served_by_one_of "client$host" "$old"
	done
	assert_json "$(cmfilter clients --json)" '.[0].clients | map(.pid) | unique | length == 4'

	spawn roll sh roll "$PORT" 500ms -- session_peer "$PORT"
	TAP_WAIT=200 finish roll
	wait_for has_sharers 4
	new=$(sharer_pids)
	refute grep -wE "$old" <<<"$new"
	for host in "${HOSTS[@]}"; do
		wait_for is_served_by_one_of "client$host" "$new"
		assert has_line roll.log "^remains client=$NETWORK.$host "
	done
	assert_json "$(cmfilter list --json)" '.[0].services[0].refused | add == 0'
	note "$(cat client*.log | grep -c ^session) sessions"
}

tap_main
