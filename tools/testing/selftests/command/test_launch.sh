#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# cmf_read_launch(), under two real launchers and with the variables of the others.
# vm: host
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

SHOW=$CMF_BUILD/selftests/helpers/show_launch
BATCH=(SLURM_JOB_ID=77 SLURM_PROCID=0 SLURM_NTASKS=8)
SRUN=(SLURM_JOB_ID=77 SLURM_STEP_ID=3 SLURM_PROCID=1 SLURM_NTASKS=8)

# launch VARIABLE=VALUE...: print JOB.STEP RANK/SIZE
launch() {
	env -i "$@" "$SHOW"
}

# hashed NAME: the job and step that a name stands for
hashed() {
	env -i "$SHOW" "$1" | cut -d ' ' -f 1
}

test_slurm_gives_its_step_only_with_its_rank() {
	local step

	assert_eq "$(launch "${SRUN[@]}")" '77.3 1/8'
	assert_eq "$(launch "${SRUN[@]}" PMI_RANK=1 PMI_SIZE=8 PMI_JOBID=77.3)" '77.3 1/8'
	assert_eq "$(launch "${SRUN[@]}" PMIX_RANK=1 PMIX_NAMESPACE=slurm.pmix.77.3)" '77.3 1/8'
	assert_eq "$(launch "${SRUN[@]}" PMI_RANK=5 PMI_SIZE=6)" '77.0 5/6'
	assert_eq "$(launch SLURM_JOB_ID=77 SLURM_STEP_ID=3)" '77.0 0/0'
	for step in -5 -6 4294967291 ''; do
		assert_eq "$(launch "${BATCH[@]}" SLURM_STEP_ID="$step")" '77.0 0/8'
	done
}

test_other_schedulers_name_the_job() {
	assert_eq "$(launch PBS_JOBID=123.server.example PMI_ID=2)" '123.0 2/0'
	assert_eq "$(launch 'PBS_JOBID=123[4].server')" "$(hashed '123[4]') 0/0"
	assert_eq "$(launch LSB_JOBID=124 LSB_JOBINDEX=0)" '124.0 0/0'
	assert_eq "$(launch LSB_JOBID=124 LSB_JOBINDEX=4)" "$(hashed '124[4]') 0/0"
	assert_eq "$(launch FLUX_ENCLOSING_ID=ƒD2e73NP)" "$(hashed ƒD2e73NP) 0/0"
}

test_a_namespace_is_hashed_with_the_schedulers_job() {
	local flux=(FLUX_JOB_ID=ƒDCB6RV FLUX_TASK_RANK=2 FLUX_JOB_SIZE=4 PMI_RANK=2 PMI_SIZE=4)

	assert_eq "$(launch "${flux[@]}")" "$(hashed ƒDCB6RV) 2/4"
	assert_eq "$(launch "${flux[@]}" "${SRUN[@]}")" "$(hashed 77/ƒDCB6RV) 2/4"
	assert_eq "$(launch PMIX_NAMESPACE=slurm.pmix.77.3 PMIX_RANK=2)" "$(hashed slurm.pmix.77.3) 2/0"
	assert_eq "$(launch PMIX_NAMESPACE=4711 PMIX_RANK=2)" '4711.0 2/0'
	assert_eq "$(launch PMIX_NAMESPACE=4711 PMIX_RANK=2 "${SRUN[@]}")" "$(hashed 77/4711) 2/0"
	assert_eq "$(launch PMIX_NAMESPACE=prterun-a-9@1 OMPI_COMM_WORLD_RANK=2 PBS_JOBID=1.a)" \
		"$(hashed prterun-a-9@1) 2/0"
}

test_a_given_name_replaces_the_job() {
	assert_eq "$(env -i "${SRUN[@]}" "$SHOW" 5)" '5.3 1/8'
	assert_eq "$(env -i "${SRUN[@]}" "$SHOW" 5.9)" '5.9 1/8'
	# FNV-1a's published hash of "a" is 0xe40c292c.
	assert_eq "$(hashed $'a\r')" "$((0x640c292c)).0"
}

test_what_is_missing_or_wrong_is_named() {
	assert_contains "$(launch)" 'no launcher found'
	assert_contains "$(launch PMI_RANK=0)" 'a rank but no job'
	assert_contains "$(launch "${BATCH[@]}" SLURM_STEP_ID=x)" 'SLURM_STEP_ID must be'
}

# check_launcher WRAPPER MPIEXEC...: three ranks agree on a job, which the next launch has not
check_launcher() {
	local first job

	assert_status 0 "${@:2}" -n 3 bash -c "$1 $SHOW"
	first=$stdout job=${stdout%%.*}
	assert_eq "$(sort <<<"$first")" "$(printf "$job.0 %s/3\n" 0 1 2)"
	assert_status 0 "${@:2}" -n 1 bash -c "$1 $SHOW"
	refute test "${stdout%%.*}" = "$job"
}

# shellcheck disable=SC2016 # each rank's shell expands these
test_open_mpi() {
	local mpiexec=(mpiexec.openmpi --allow-run-as-root --oversubscribe)

	check_launcher '' "${mpiexec[@]}"
	# As when the 16 bits that vary are the same for two launches
	check_launcher PMIX_NAMESPACE=1 "${mpiexec[@]}"
	# Daemons are steps of their own, and those that come by ssh see no scheduler.
	check_launcher '[ $PMIX_RANK = 2 ] || export SLURM_{JOB_ID=77,STEP_ID=$PMIX_RANK,PROCID=0};' \
		"${mpiexec[@]}"
}

# shellcheck disable=SC2016 # each rank's shell expands these
test_hydra() {
	local mpiexec=("$CMF_BUILD/mpich/bin/mpiexec" -launcher fork -hosts '127.0.0.1,127.0.0.2')

	make -s -C "$CMF_SRC" O="$CMF_BUILD" mpi-examples
	[[ -e ${mpiexec[0]} ]] || skip "needs micromamba, to get MPICH from conda-forge"
	check_launcher '' "${mpiexec[@]}"
	check_launcher "${BATCH[*]}"' SLURM_STEP_ID=$PMI_RANK PMI_JOBID=77.$PMI_RANK' "${mpiexec[@]}"
}

tap_main
