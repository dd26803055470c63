#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What "cmfilter run --job" is meant to change: whose the ports are, and who waits.

# shellcheck source=tools/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

SERVER=(rping -s -P -a "$VM_ADDR" -p "$PORT")
CLIENT=(rping -c -a "$VM_ADDR" -p "$PORT" -C 1 -V)

# The pipe waits for the line about an unused job, which comes just after the job's end.
in_job() {
	{
		cmfilter run --job "$1" "${@:2}" 2>&1 >&3 | cat >&2
		return "${PIPESTATUS[0]}"
	} 3>&1
}

# lists JOB TEXT
lists() {
	[[ $(cmfilter list --job "$1" 2>&1) == *"$2"* ]]
}

# start_server JOB [PREFIX]...: named serverJOB
start_server() {
	spawn "server$1" "${@:2}" cmfilter run --job "$1" -- "${SERVER[@]}"
	wait_for lists "$1" "listening $VM_ADDR:$PORT"
}

host_listens() {
	[[ $(rdma resource show cm_id) == *LISTEN*:$PORT* ]]
}

test_two_jobs_and_the_host_have_the_same_port() {
	start_server 1
	start_server 2
	assert_eq "$(rdma resource show cm_id)" ""
	run "${CLIENT[@]}"
	assert_contains "$stderr" "RDMA_CM_EVENT_REJECTED, error 8"
	spawn host "${SERVER[@]}"
	wait_for host_listens

	assert_status 0 in_job 2 -- "${CLIENT[@]}"
	assert "${CLIENT[@]}"
	assert lists 1 "arrived=0 "
	assert lists 2 "arrived=1 taken=1"
	assert_json "$(cmfilter list --job 2 --json)" \
		".[0].services[0].members | any(.job_use == \"listening\" and .job_port == $PORT)"
}

test_a_process_outside_is_refused() {
	start_server 1
	run in_job 2 --wait 0 -- "${CLIENT[@]}"
	assert_contains "$stderr" "RDMA_CM_EVENT_REJECTED, error 8"
	assert_status 1 cmfilter connect "$VM_ADDR" --job 1
	assert_contains "$stdout" "rejected reason=8"

	fails 1 "another user has that job" "${AS_NOBODY[@]}" cmfilter run --job 1 -- true
	run in_job 1 -- "${AS_NOBODY[@]}" "${CLIENT[@]}"
	assert_contains "$stderr" "cannot join job 1: another user has that job"
	assert_contains "$stderr" "rdma_resolve_addr: Permission denied"
	assert lists 1 "taken=0"
}

test_an_ordinary_user_needs_nothing() {
	start_server 1 "${AS_NOBODY[@]}"
	assert "${AS_NOBODY[@]}" cmfilter run --job 1 -- sh -c "${CLIENT[*]} & wait \$!"
}

test_an_early_rank_waits_for_its_peer() {
	spawn client cmfilter run --job 1 -- "${CLIENT[@]}"
	wait_for lists 1 "no_match="
	start_server 1
	finish client

	run in_job 2 --wait 300ms -- "${CLIENT[@]}"
	assert_contains "$stderr" "RDMA_CM_EVENT_REJECTED, error 8"
}

# As jobs.rst has it: port 7471 from 4660, both at 192.0.2.1.
test_the_header_on_the_wire() {
	local mapped=00000000000000000000ffff ports=1d2f1234 lie
	local lies=({00000000,7f000001,e0000001,ffffffff}:c0000201 c0000201:7f000001)

	start printer listen --job 1 --reject --match "0:be16=$PORT" --json
	run in_job 1 -- cm_trace send_ab "$VM_ADDR" "$PORT"
	wait_for_line printer.log "1d2f....${mapped}c0000201${mapped}c00002016162\""
	stop printer

	spawn server cmfilter run --job 1 -- cm_trace show_request 0.0.0.0 "$PORT"
	wait_for lists 1 listening
	[[ $VM_FABRIC == ib ]] || lies+=(c0000209:c0000201 c0000201:c0000207)
	for lie in "${lies[@]}"; do
		run cmfilter connect "$VM_ADDR" --job 1 --data "0:hex=$ports$mapped${lie/:/$mapped}"
		assert_contains "$stdout" "rejected reason=28"
	done
	run cmfilter connect "$VM_ADDR" --job 1 \
		--data "0:hex=$ports${mapped}c0000201${mapped}c000020161"
	finish server
	assert has_line server.log 'data\[56\]=61$'
	assert has_line server.log "port=$PORT .*local=192.0.2.1 peer=192.0.2.1 "
	assert has_line server.log "^from port 4660"
}

test_an_address_beyond_the_multicast_ones_is_a_hosts() {
	ip address add 240.0.0.1/24 dev "$VM_NETDEV"
	spawn server cmfilter run --job 1 -- rping -s -a 0.0.0.0 -p "$PORT"
	wait_for lists 1 listening
	wait_for in_job 1 -- rping -c -a 240.0.0.1 -p "$PORT" -C 1 -V
	ip address del 240.0.0.1/24 dev "$VM_NETDEV"
}

test_free_ports_differ() {
	local rank

	for rank in 1 2 3; do
		spawn "rank$rank" cmfilter run --job 1 --host-port 32768-60969 -- \
			cm_trace bind_ten "$VM_ADDR" 0
	done
	for rank in 1 2 3; do
		wait_for_line "rank$rank.log" ^waiting
	done
	assert_eq "$(grep -h '^[0-9]' rank?.log | sort -u)" "$(seq 60970 60999)"
	assert_status 1 in_job 1 --host-port 32768-60969 -- cm_trace bind_ten "$VM_ADDR" 0
	assert_contains "$stderr" "Cannot assign requested address"
}

test_named_ports_stay_with_the_host() {
	spawn host "${SERVER[@]}"
	wait_for host_listens
	assert in_job 1 --host-port "4420, $PORT" -- "${CLIENT[@]}"
	assert in_job 1 --host-port 1 --host-port "7000-$PORT" -- "${CLIENT[@]}" -I "$VM_ADDR"
	assert in_job 1 --host-port "$PORT" -- cm_trace bound_request "$VM_ADDR" "$PORT"
	stop host KILL

	spawn inner cmfilter run --job 1 --host-port "$PORT" -- "${SERVER[@]}"
	wait_for host_listens
	assert "${CLIENT[@]}"
	stop inner

	spawn filtered cmfilter run --job 1 -- cmfilter run --port "$PORT" -- "${SERVER[@]}"
	wait_for cmfilter list --port "$PORT"
	assert "${CLIENT[@]}"
}

test_the_launcher_names_the_job() {
	local show=(cmfilter run --job auto -- cmfilter list)

	assert_match "$(SLURM_JOB_ID=77 "${show[@]}" 2>&1)" "service job=77 "
	assert_match "$(PMI_RANK=0 PMI_JOBID=78.0 SLURM_JOB_ID=77 "${show[@]}" 2>&1)" "job=78 "
	SLURM_PROCID=0 SLURM_JOB_ID=77 SLURM_STEP_ID=3 assert in_job ' Auto' -- \
		sh -c 'cmfilter list --job 77.3 && ! cmfilter list --job 77'
	fails 2 "no launcher found" "${show[@]}"
	PMI_RANK=0 fails 2 "PMI_JOBID is not set" "${show[@]}"
}

test_an_unused_job_says_so_once() {
	fails 3 "job 1 made no connection" in_job 1 -- sh -c 'exit 3'
	SLURM_PROCID=0 fails 0 "job 1 made no connection" in_job 1 -- true
	SLURM_PROCID=1 assert_status 0 in_job 1 -- true
	assert_eq "$stderr" ""

	run in_job 1 --wait 0 -- "${CLIENT[@]}"
	refute grep "no connection" <<<"$stderr"
}

has_gone() {
	! cmfilter list --job "$1"
}

test_signals_reach_the_program() {
	start_server 1
	stop server1 TERM
	assert_eq "$status" 143
	start_server 1
	stop server1 KILL
	wait_for has_gone 1
}

# A parent that passed signals on would double those that a launcher sends to the group.
test_the_program_is_the_process_that_was_started() {
	spawn rank cmfilter run --job 1 -- python3 -Sc 'import os; print(os.getpid()); os.wait()'
	wait_for_line rank.log "job 1 made no connection"
	assert has_line rank.log "^${pid[rank]}$"
	assert has_line rank.log "No child processes"
}

test_a_process_that_adopts_orphans_has_no_child_either() {
	local rank=(cmfilter run --job 1 -- python3 -Sc 'import os; os.waitpid(-1, os.WNOHANG)')
	local as_subreaper='import ctypes, os, sys
PR_SET_CHILD_SUBREAPER = 36
ctypes.CDLL(None).prctl(PR_SET_CHILD_SUBREAPER, 1)
os.execvp(sys.argv[1], sys.argv[1:])'

	assert_status 1 unshare --pid --fork "${rank[@]}"
	assert_contains "$stderr" "No child processes"
	assert_status 1 python3 -Sc "$as_subreaper" "${rank[@]}"
	assert_contains "$stderr" "No child processes"
}

test_a_program_that_cannot_start_gets_one_line() {
	printf '#!/no/such/shell\n' >broken
	chmod +x broken
	fails 127 "cannot run" in_job 1 -- ./broken
}

test_bad_options() {
	fails 2 "only --wait and --host-port" in_job 1 --match 0:u8=1 -- true
	fails 2 "go with --job" cmfilter run --port 1 --wait 1s -- true
	fails 2 "only one of" in_job 1 --port 1 -- true
	fails 2 "'abc' is not a number" in_job abc -- true
	fails 2 "'x' is not a number" in_job 1.x -- true
	fails 2 "give 9 to 65535" in_job 1 --host-port 9-8 -- true
	fails 2 "'' is not a number" in_job 1 --host-port 1,,2 -- true
	fails 2 "32 ports or ranges at most" in_job 1 --host-port "$(seq -s, 33)" -- true
	fails 1 "shorten --wait" in_job 1 --wait 1h -- true
	fails 127 "cannot run 'no-such-program'" in_job 1 -- no-such-program
}

tap_main
