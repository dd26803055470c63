#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A plain librdmacm program connects 64 ranks on two hosts, each to every other.
# vm: fabric=ib make=wire-up-program

# shellcheck source=tools/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

TAP_WAIT=200
RANKS=64
QUERIES=/sys/kernel/debug/ib_subnet/path_queries

test_one_path_query_for_each_pair_of_hosts() {
	subnet host far 192.0.2.2/24
	echo 0 >"$QUERIES"
	echo 3600 >/sys/module/ib_cm_filter/parameters/cache_time
	assert_status 0 cmfilter run --job 4711 -- "$CMF_BUILD/bench/wire_up" all --port-each \
		--listeners "$RANKS" --port "$PORT" --address "$VM_ADDR" --far-address 192.0.2.2
	refute grep cmfilter: <<<"$stderr"
	assert_json "$(cmfilter list --json && ip netns exec far cmfilter list --json)" \
		"map(.cache) | map(.path_misses) == [2, 2] and
		(map(.path_hits) | add) == $RANKS * ($RANKS - 1) / 2 - 4"
	# A slow guest adds a few: a path is checked after 8 s without an answer to a request.
	assert test "$(<"$QUERIES")" -lt "$RANKS"
}

teardown() {
	subnet clear
	vm_device_add
}

tap_main
