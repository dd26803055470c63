#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Jobs that use the library, with more ranks than "make test" has time for.

# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"
# shellcheck source=tools/testing/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

TAP_WAIT=900
RANKS=256

test_the_ring_example() {
	start_job 900 "$RANKS" --timeout "$TAP_WAIT"
	finish_job 900 "$RANKS"
	assert_ring 900 "$RANKS"
}

# All 32,640 requests are made at once, so only their pacing keeps this from collapsing.
test_all_to_all() {
	local began=$SECONDS

	assert_status 0 "$CMF_BUILD/bench/wire_up" all --listeners "$RANKS" \
		--address "$VM_ADDR" --port 901
	note "$RANKS ranks in $((SECONDS - began)) s"
}

tap_main
