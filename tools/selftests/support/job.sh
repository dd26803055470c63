# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Running the job example. Rank R of a job named NAME is spawned as "NAME.R".
# shellcheck disable=SC2154 # tap.sh has "pid"

JOB=$CMF_BUILD/examples/job

# start_rank JOB[.STEP] RANK SIZE [ARGUMENT]...: as srun would
start_rank() {
	local step=0

	[[ $1 != *.* ]] || step=${1#*.}
	SLURM_JOB_ID=${1%.*} SLURM_STEP_ID=$step SLURM_PROCID=$2 SLURM_NTASKS=$3 \
		spawn "$1.$2" "$JOB" --verbose "${@:4}"
}

# start_job JOB SIZE [ARGUMENT]...
start_job() {
	local rank

	for ((rank = 0; rank < $2; rank++)); do
		start_rank "$1" "$rank" "${@:2}"
	done
}

# assert_results LOG RANK SIZE VALUE: both sums, and the broadcast behind the second
assert_results() {
	local sum=$(($3 * ($3 + 1) / 2))

	assert has_line "$1" "^rank $2: all-reduce: $sum\$"
	assert has_line "$1" "^rank $2: all-reduce: $((sum * $4))\$"
	assert has_line "$1" "^rank $2: done\$"
}

# finish_rank JOB RANK SIZE [VALUE]
finish_rank() {
	finish "$1.$2"
	assert_results "$1.$2.log" "$2" "$3" "${4:-42}"
}

# finish_job JOB SIZE [VALUE]
finish_job() {
	local rank

	for ((rank = 0; rank < $2; rank++)); do
		finish_rank "$1" "$rank" "${@:2}"
	done
}

# assert_linked JOB RANK PEER...: to exactly these ranks, and to this job's processes
assert_linked() {
	local log=$1.$2.log peer

	for peer in "${@:3}"; do
		assert has_line "$log" "linked to rank $peer, process ${pid[$1.$peer]}\$"
	done
	refute has_line "$log" "linked to" $(($# - 1))
}

# A helper that keeps its rank between the all-reduces, from close_gate to open_gate
# shellcheck disable=SC2034
GATE=(-- sh -c 'echo at the gate; exec flock --shared gate true')

close_gate() {
	exec {gate}>gate
	flock "$gate"
}

open_gate() {
	flock --unlock "$gate"
}

# wait_at_gate JOB RANK...
wait_at_gate() {
	local rank

	for rank in "${@:2}"; do
		wait_for_line "$1.$rank.log" '^at the gate$'
	done
}
