#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The ring example across two guests. CMF_SEED chooses another order of starts.
# vm: pair
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"
# shellcheck source=tools/testing/selftests/support/job.sh
. "${0%/*}/../support/job.sh"

: "${CMF_SEED:=3}"

# Sets $order to the ranks below $1, shuffled in the same way on both guests.
shuffle_ranks() {
	local rank place

	RANDOM=$CMF_SEED
	order=()
	for ((rank = 0; rank < $1; rank++)); do
		place=$((RANDOM % (rank + 1)))
		order=("${order[@]:0:place}" "$rank" "${order[@]:place}")
	done
}

# No holder: a host knows nothing of the job until its first rank starts.
# The ranks alternate between the hosts, so that every connection crosses.
test_ranks_start_in_random_order() {
	local rank mine=() hosts=guest0,guest1

	shuffle_ranks 8
	note "seed $CMF_SEED starts the ranks as ${order[*]}"
	for rank in "${order[@]}"; do
		if ((rank % 2 == VM_INDEX)); then
			start_rank 820 "$rank" 8 --hosts "$hosts,$hosts,$hosts,$hosts"
			wait_for_line "820.$rank.log" listening
			mine+=("$rank")
		fi
		vm_barrier started
		# The delay is the subject of the test.
		vm_sleep "0.$((3 + RANDOM % 6))"
	done

	for rank in "${mine[@]}"; do
		finish_rank 820 "$rank" 8
		assert has_line "820.$rank.log" connected 2
	done
}

test_ring_over_ipv6_replaces_a_rank() {
	local hosts=("$VM_ADDR6" "$VM_PEER_ADDR6") rank ranks=(0) options

	options=(--hosts "${hosts[VM_INDEX]},${hosts[1 - VM_INDEX]},${hosts[1 - VM_INDEX]}")
	((VM_INDEX == 0)) || ranks=(1 2)
	close_gate
	for rank in "${ranks[@]}"; do
		start_rank 821 "$rank" 3 "${options[@]}" "${GATE[@]}"
	done
	wait_at_gate 821 "${ranks[@]}"
	vm_barrier wired

	if ((VM_INDEX == 0)); then
		stop 821.0 KILL
		vm_barrier missed
		start_rank 821 0 3 "${options[@]}"
	else
		wait_for_line 821.1.log "lost rank 0"
		wait_for_line 821.2.log "lost rank 0"
		vm_barrier missed
		wait_for_line 821.2.log "connected to rank 0" 2
	fi
	open_gate
	for rank in "${ranks[@]}"; do
		finish_rank 821 "$rank" 3
	done
}

tap_main
