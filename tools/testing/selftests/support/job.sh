# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Running the ring example. Rank R of a job named NAME is spawned as "NAME.R".
# shellcheck disable=SC2154 # tap.sh has "pid"

JOB=$CMF_BUILD/examples/ring

# start_rank JOB[.STEP] RANK SIZE [ARGUMENT]...: as srun would
start_rank() {
	local step=0

	[[ $1 != *.* ]] || step=${1#*.}
	SLURM_JOB_ID=${1%.*} SLURM_STEP_ID=$step SLURM_PROCID=$2 SLURM_NTASKS=$3 \
		spawn "$1.$2" "$JOB" "${@:4}"
}

# start_job JOB SIZE [ARGUMENT]...
start_job() {
	local rank

	for ((rank = 0; rank < $2; rank++)); do
		start_rank "$1" "$rank" "${@:2}"
	done
}

# assert_results LOG RANK SIZE: both sums
assert_results() {
	local sum=$(($3 * ($3 + 1) / 2))

	assert has_line "$1" "^rank $2: sum: $sum\$"
	assert has_line "$1" "^rank $2: sum: ${sum}000\$"
	assert has_line "$1" "^rank $2: done\$"
}

# finish_rank JOB RANK SIZE
finish_rank() {
	finish "$1.$2"
	assert_results "$1.$2.log" "$2" "$3"
}

# finish_job JOB SIZE
finish_job() {
	local rank

	for ((rank = 0; rank < $2; rank++)); do
		finish_rank "$1" "$rank" "$2"
	done
}

# assert_ring JOB SIZE: each rank met this job's processes for its neighbours, and no other
assert_ring() {
	local rank next

	for ((rank = 0; rank < $2; rank++)); do
		next=$(((rank + 1) % $2))
		assert has_line "$1.$rank.log" "connected to rank $next, process ${pid[$1.$next]}\$"
		assert has_line "$1.$next.log" "connected from rank $rank, process ${pid[$1.$rank]}\$"
		refute has_line "$1.$rank.log" connected 3
	done
}

# A command that keeps its rank between the sums, from close_gate to open_gate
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
