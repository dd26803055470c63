#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# One link-local address on two links: a scope keeps them apart, as it does for rdma_cm.
# vm: fabric=roce
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

ADDRESS=fe80::77

has_gids() {
	local port=/sys/class/infiniband/$VM_DEVICE/ports/1

	(($(grep -sl '^fe80:.*:0077$' "$port"/gids/* | wc -l) == 2))
}

setup() {
	local id

	for id in 11 12; do
		ip link add "v$id" link "$VM_NETDEV" up type vlan id "$id"
		ip address add "$ADDRESS/64" dev "v$id" nodad
	done
	wait_for has_gids
}

teardown() {
	ip link delete v11 && ip link delete v12
}

# stock_listener LINK
stock_listener() {
	spawn "$1" stdbuf -oL rping -s -P -d -a "$ADDRESS%$1" -p "$PORT"
	wait_for_line "$1.log" '^rdma_listen'
	wait_for stock_listens "${pid[$1]}"
}

stock_listens() {
	[[ $(rdma resource show cm_id pid "$1") == *LISTEN* ]]
}

test_stock_keeps_the_links_apart() {
	stock_listener v11
	assert_status 1 stock_client "$ADDRESS%v12" "$PORT"
	assert_contains "$stdout" "rejected"
	stock_listener v12
	assert_status 0 stock_client "$ADDRESS%v12" "$PORT"
	refute has_line v11.log CONNECT_REQUEST
}

test_a_scope_keeps_the_links_apart() {
	listener v11 --addr "$ADDRESS%v11"
	assert_contains "$(<v11.log)" "filter=\"--addr $ADDRESS%v11\""
	assert_status 1 stock_client "$ADDRESS%v12" "$PORT"
	assert_contains "$stdout" "rejected"

	listener v12 --addr "[$ADDRESS%$(</sys/class/net/v12/ifindex)]"
	VM_ADDR=$ADDRESS%v11 reaches v11
	VM_ADDR=$ADDRESS%v12 reaches v12 --from "$ADDRESS"
	VM_ADDR=$ADDRESS reaches v11 --from "$ADDRESS%v11"
	fails 1 "the same filter" cmfilter listen --port "$PORT" --addr "$ADDRESS%v12"
}

test_the_clients_scope_counts_too() {
	listener any --from fe80::/64
	listener v12 --from fe80::%v12/64
	VM_ADDR=$ADDRESS%v11 reaches any
	VM_ADDR=$ADDRESS%v12 reaches v12
}

test_list_and_explain_show_the_scope() {
	listener v11 --addr "$ADDRESS%v11"
	assert_contains "$(cmfilter list)" "--addr $ADDRESS%v11"
	assert_json "$(cmfilter list --json)" '.[0].services[0].members[0] |
		.filter == "--addr fe80::77%v11" and .interface == '"$(</sys/class/net/v11/ifindex)"

	assert_status 0 cmfilter explain --port "$PORT" --addr "$ADDRESS%v11"
	assert_status 1 cmfilter explain --port "$PORT" --addr "$ADDRESS%v12" --json
	assert_json "$stdout" '.[0].nearest[0] |
		.filter == "--addr fe80::77%v11" and .differs == [{part: "scope"}]'
}

test_a_request_has_one_link() {
	fails 2 "different interfaces" \
		cmfilter listen --port "$PORT" --addr "$ADDRESS%v11" --from fe80::%v12/64
	fails 2 "different interfaces" \
		cmfilter connect "$ADDRESS%v11" --port "$PORT" --from "$ADDRESS%v12"
}

tap_main
