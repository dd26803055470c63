#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The ring example on one host: its launchers, ranks that are late or die, and its errors.
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"
# shellcheck source=tools/testing/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

# Slurm's variables are those of a batch script, and must lose to mpirun's.
test_mpirun() {
	local rank

	SLURM_PROCID=0 SLURM_NTASKS=1 \
		spawn mpirun mpirun --allow-run-as-root --oversubscribe -n 4 "$JOB"
	finish mpirun
	for rank in 0 1 2 3; do
		assert_results mpirun.log "$rank" 4
	done
}

# As under Hydra or Flux. A rank that is alone connects to itself.
test_small_rings_under_pmi() {
	local size rank

	for size in 1 2 5; do
		for ((rank = 0; rank < size; rank++)); do
			PMI_RANK=$rank PMI_SIZE=$size \
				spawn "$size.$rank" "$JOB" --job "400000000$size"
		done
		finish_job "$size" "$size"
		assert_ring "$size" "$size"
		assert has_line "$size.0.log" "job 400000000$size, step 0"
	done
}

has_parked() {
	[[ $(cmfilter list --job "$1" --json) =~ \"waiting\":\ ?$2[,}] ]]
}

test_holder_parks_requests_for_late_ranks() {
	spawn holder cmfilter hold --job 704
	wait_for_line holder.log holding
	start_rank 704 1 4
	start_rank 704 3 4
	wait_for has_parked 704 2

	start_rank 704 0 4
	start_rank 704 2 4
	finish_job 704 4
}

test_a_child_inherits_nothing() {
	start_job 705 2 -- ls -l /proc/self/fd/
	finish_job 705 2
	assert has_line 705.1.log "1 -> .*705.1.log"
	refute has_line 705.1.log "infiniband|anon_inode"
}

# Each rank is killed between its sums. Its child lives on.
test_dead_ranks_are_replaced() {
	local rank previous next

	close_gate
	start_job 706 4 "${GATE[@]}"
	wait_at_gate 706 0 1 2 3
	for rank in 2 0 3; do
		previous=706.$(((rank + 3) % 4)).log next=706.$(((rank + 1) % 4)).log
		stop "706.$rank" KILL
		wait_for_line "$previous" "lost rank $rank\$"
		wait_for_line "$next" "lost rank $rank\$"

		start_rank 706 "$rank" 4 "${GATE[@]}"
		wait_for_line "$previous" "connected to rank $rank, process ${pid[706.$rank]}\$"
		wait_for_line "$next" "connected from rank $rank, process ${pid[706.$rank]}\$"
		wait_at_gate 706 "$rank"
	done
	open_gate

	finish_job 706 4
	refute has_line 706.1.log "lost rank" 3
	refute has_line 706.2.log "lost rank" 2
}

test_stranger_is_refused_and_does_no_harm() {
	start_rank 707 0 2
	wait_for_line 707.0.log listening

	start_rank 707 2 3
	finish 707.2 1
	assert has_line 707.2.log "rank 0 refused with reason 28"
	SLURM_JOB_ID=707 SLURM_PROCID=0 SLURM_NTASKS=2 assert_status 1 "$JOB"
	assert_contains "$stderr" "process ${pid[707.0]} is this rank of job 707 already"

	start_rank 707 1 2
	finish_job 707 2
}

test_checks_who_answered() {
	spawn impostor cmfilter listen --job 708 --reply hello
	wait_for_line impostor.log listening
	start_rank 708 1 2
	finish 708.1 1
	assert has_line 708.1.log "asked for rank 0, but something else answered"
}

test_names_the_missing_rank() {
	start_rank 709 0 2 --timeout 1
	finish 709.0 1
	assert has_line 709.0.log "cannot reach rank 1: Connection timed out"
}

test_bad_input() {
	assert_status 1 "$JOB"
	assert_contains "$stderr" "no launcher found"
	assert_status 2 "$JOB" --timeout soon

	assert_status 1 "$JOB" --job 710
	assert_contains "$stderr" "a launcher must give the job's size"

	export PMI_RANK=2 PMI_SIZE=2
	assert_status 1 "$JOB" --job 710
	assert_contains "$stderr" "a rank below it"
	PMI_SIZE=3
	assert_status 1 "$JOB"
	assert_contains "$stderr" "name the job with --job"
	assert_status 1 "$JOB" --job 710 --hosts "$VM_ADDR/24"
	assert_contains "$stderr" "cannot look up host"
}

tap_main
