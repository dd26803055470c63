#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The job example, all to all, with more ranks than "make test" has time for.

# shellcheck source=tools/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"
# shellcheck source=tools/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

TAP_WAIT=900
RANKS=256

test_the_example_at_256_ranks() {
	local began=$SECONDS rank

	for ((rank = 0; rank < RANKS; rank++)); do
		SLURM_JOB_ID=900 SLURM_PROCID=$rank SLURM_NTASKS=$RANKS \
			spawn "900.$rank" "$JOB" --no-broadcast --timeout "$TAP_WAIT"
	done
	finish_job 900 "$RANKS"
	assert has_line 900.0.log "wired to $((RANKS - 1)) of $RANKS ranks"
	note "$RANKS ranks in $((SECONDS - began)) s"
}

tap_main
