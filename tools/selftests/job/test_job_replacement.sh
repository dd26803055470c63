#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# A rank is killed between its all-reduces. Its helper lives on.
# shellcheck source=tools/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"
# shellcheck source=tools/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

# replace JOB RANK "PEER..." [ARGUMENT]..., in a job of four
replace() {
	local peer

	stop "$1.$2" KILL
	for peer in $3; do
		wait_for_line "$1.$peer.log" "lost rank $2\$"
	done

	start_rank "$1" "$2" 4 "${@:4}" "${GATE[@]}"
	for peer in $3; do
		wait_for_line "$1.$peer.log" "rank $2 is back, as process ${pid[$1.$2]}\$"
	done
	wait_at_gate "$1" "$2"
}

test_all_to_all() {
	close_gate
	start_job 810 4 "${GATE[@]}"
	wait_at_gate 810 0 1 2 3
	replace 810 2 "0 1 3"
	open_gate

	finish_job 810 4
	refute has_line 810.0.log "lost rank" 2
}

test_both_ends_of_a_ring() {
	close_gate
	start_job 811 4 --ring "${GATE[@]}"
	wait_at_gate 811 0 1 2 3
	replace 811 0 "1 3" --ring
	replace 811 3 "0 2" --ring
	open_gate

	finish_job 811 4
	refute has_line 811.2.log "lost rank 0"
}

tap_main
