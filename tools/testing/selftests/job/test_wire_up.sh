#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A plain librdmacm program connects 64 ranks on two hosts, each to every other.
# vm: fabric=ib make=wire-up-program

# shellcheck source=tools/testing/selftests/support/infiniband.sh
. "${0%/*}/../support/infiniband.sh"

TAP_WAIT=200
RANKS=64

test_one_path_query_for_each_pair_of_hosts() {
	control path_queries 0
	echo 3600 >/sys/module/ib_cm_filter/parameters/cache_time
	assert_status 0 cmfilter run --job 4711 -- "$CMF_BUILD/bench/wire_up" all --port-each \
		--listeners "$RANKS" --port "$PORT" --address "$VM_ADDR" --far-address 192.0.2.2
	refute grep cmfilter: <<<"$stderr"
	assert_json "$(cmfilter list --json && ip netns exec far cmfilter list --json)" \
		"map(.cache) | map(.path_misses) == [2, 2] and
		(map(.path_hits) | add) == $RANKS * ($RANKS - 1) / 2 - 4"
	assert_eq "$(control path_queries)" 4
}

add_far_host() {
	subnet host far 192.0.2.2/24
}

subnet_main add_far_host
