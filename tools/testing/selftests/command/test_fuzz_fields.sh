#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A short run of the fuzzer. "make fuzz" is the long one.
# vm: host
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

RUNS=50000

# Older sanitizers crash now and then if the kernel spreads mappings widely: hence setarch.
# With its control of lengths, so short a run would never try a field that is too long.
test_the_field_parser_keeps_its_promises() {
	assert_status 0 setarch --addr-no-randomize "$CMF_BUILD/fuzz/fields" -seed=1 -runs="$RUNS" \
		-max_len=512 -len_control=0 -dict="$CMF_SRC/tools/testing/fuzz/fields.dict"
	assert_contains "$stderr" "Done $RUNS runs"
}

tap_main
