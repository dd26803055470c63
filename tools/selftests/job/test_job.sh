#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The job example on one host: its launchers, its meshes and its errors.
# shellcheck source=tools/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"
# shellcheck source=tools/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

# Slurm's variables are those of a batch script, and must lose to mpirun's.
test_mpirun() {
	local rank

	SLURM_PROCID=0 SLURM_NTASKS=1 \
		spawn mpirun mpirun --allow-run-as-root --oversubscribe -n 4 "$JOB"
	finish mpirun
	for rank in 0 1 2 3; do
		assert_results mpirun.log "$rank" 4 42
	done
	assert has_line mpirun.log "wired to 3 of 4 ranks" 4
	assert has_line mpirun.log "received the broadcast: 42" 3
}

# Only rank 0's value counts, so the others can have it from the broadcast alone.
test_ring_under_pmi() {
	local rank

	for rank in 0 1 2 3 4; do
		PMI_JOBID=kvs_4711_0 PMI_RANK=$rank PMI_SIZE=5 \
			spawn "ring.$rank" "$JOB" --verbose --ring --value $((rank + 7))
	done
	finish_job ring 5 7
	for rank in 0 1 2 3 4; do
		assert_linked ring "$rank" $(((rank + 4) % 5)) $(((rank + 1) % 5))
	done
}

test_smallest_rings() {
	start_job 701 1 --ring
	start_job 702 2 --ring
	finish_job 701 1
	finish_job 702 2
	assert_linked 702 0 1
}

test_job_names() {
	export PMI_RANK=0 PMI_SIZE=1

	PMI_JOBID=703.9 assert_status 0 "$JOB" --no-broadcast
	assert_contains "$stdout" "job 703, step 9,"
	PMI_JOBID=703.9 assert_status 0 "$JOB" --no-broadcast --job 4000000000
	assert_contains "$stdout" "job 4000000000, step 0,"
	# FNV-1a's published hash of "a" is 0xe40c292c.
	assert_status 0 "$JOB" --no-broadcast --job a
	assert_contains "$stdout" "job $((0x640c292c)), step 0,"
}

has_parked() {
	[[ $(cmfilter list --job "$1" --json) =~ \"waiting\":\ ?$2[,}] ]]
}

test_holder_parks_requests_for_a_late_rank() {
	spawn holder cmfilter hold --job 704
	wait_for_line holder.log holding
	start_rank 704 1 3
	start_rank 704 2 3
	wait_for has_parked 704 2

	start_rank 704 0 3
	finish_job 704 3
}

test_helper_inherits_nothing() {
	start_job 705 2 -- ls -l /proc/self/fd/
	finish_job 705 2
	assert has_line 705.1.log "1 -> .*705.1.log"
	refute has_line 705.1.log "infiniband|anon_inode"
}

test_descriptor_limit() {
	ulimit -Sn 12
	start_job 706 3
	ulimit -Sn hard
	finish_job 706 3

	SLURM_JOB_ID=706 SLURM_PROCID=0 SLURM_NTASKS=100 \
		assert_status 1 prlimit --nofile=64 "$JOB"
	assert_contains "$stderr" "needs 131 descriptors, but the hard limit is 64: raise 'ulimit -Hn'"
}

test_stranger_is_refused_and_does_no_harm() {
	start_rank 707 0 2
	wait_for_line 707.0.log listening

	start_rank 707 2 3 --ring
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
	assert has_line 709.0.log "timed out waiting for rank 1"
}

test_bad_input() {
	assert_status 1 "$JOB"
	assert_contains "$stderr" "no launcher found"
	assert_status 2 "$JOB" --timeout soon

	export PMI_RANK=2 PMI_SIZE=2
	assert_status 1 "$JOB" --job 710
	assert_contains "$stderr" "rank must be below its size"
	PMI_SIZE=3
	assert_status 1 "$JOB"
	assert_contains "$stderr" "name the job with --job"
	assert_status 1 "$JOB" --job 710 --hosts "$VM_ADDR=2"
	assert_contains "$stderr" "room for 2 of 3 ranks"
}

tap_main
