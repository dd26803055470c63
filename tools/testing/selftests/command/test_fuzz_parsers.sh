#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A short run of the fuzzer. "make fuzz" is the long one.
# vm: host
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

# fuzz RUNS
fuzz() {
	CMF_SECONDS=3600 assert_status 0 "$CMF_SRC/tools/testing/fuzz/run" -seed=1 -runs="$1"
	assert_eq "$(grep -c "^Done $1 runs" <<<"$stderr")" "$(grep -c ^Fuzzing <<<"$stdout")"
}

test_the_field_parser_keeps_its_promises() {
	PARSERS=fields fuzz 50000
}

test_all_parsers_keep_their_promises() {
	PARSERS='' fuzz 3000
}

tap_main
