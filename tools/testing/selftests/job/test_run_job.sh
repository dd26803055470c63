#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What "cmfilter run --job" is meant to change: who is reached, and who waits.

# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

PORT_RANGE=/proc/sys/net/ipv4/ip_local_port_range
SERVER=(rping -s -P -a "$VM_ADDR" -p "$PORT")
OTHER_SERVER=(rping -s -P -a "$VM_ADDR" -p "$((PORT + 1))")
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

test_a_job_has_the_hosts_ports_and_its_own_service() {
	start_server 1
	refute host_listens
	assert_status 0 in_job 1 -- "${CLIENT[@]}"
	assert lists 1 "arrived=1 taken=1"
	assert_json "$(cmfilter list --job 1 --json)" \
		".[0].services[0].members | any(.job_use == \"listening\" and .job_port == $PORT)"
	assert_eq "$(cmfilter list --job 1 --json | jq '.services[0].members | length')" 2

	run in_job 2 -- "${SERVER[@]}"
	assert_contains "$stderr" "rdma_bind_addr: Address already in use"
}

test_a_process_outside_is_refused() {
	start_server 1
	run "${CLIENT[@]}"
	assert_contains "$stderr" "RDMA_CM_EVENT_REJECTED, error 8"
	run in_job 2 --wait 0 -- "${CLIENT[@]}"
	assert_contains "$stderr" "RDMA_CM_EVENT_REJECTED, error 8"
	assert_status 1 cmfilter connect "$VM_ADDR" --job 1
	assert_contains "$stdout" "rejected reason=8"

	fails 1 "does not admit you" "${AS_NOBODY[@]}" cmfilter run --job 1 -- true
	run in_job 1 -- "${AS_NOBODY[@]}" "${OTHER_SERVER[@]}"
	assert_contains "$stderr" "cannot join job 1: it belongs to user root, who does not admit"
	assert_contains "$stderr" "rdma_listen: Permission denied"
	assert lists 1 "taken=0"
}

# In job 2 the user changes after the command has looked, so it is the preload that decides.
test_only_a_trusted_owners_job_is_joined() {
	start_server 1 "${AS_NOBODY[@]}"
	fails 1 "give --owner" in_job 1 -- true
	assert in_job 1 --owner 65534 -- "${CLIENT[@]}"
	stop server1 KILL

	spawn holder cmfilter hold --job 2 --group 65534 --match 0:be16=1
	await_ready holder
	run in_job 2 --mine -- "${AS_NOBODY[@]}" "${OTHER_SERVER[@]}"
	assert_match "$stderr" "cannot join job 2: .*--mine.*Permission denied"
	spawn member cmfilter run --job 2 -- "${AS_NOBODY[@]}" "${OTHER_SERVER[@]}"
	wait_for lists 2 "rping"
}

test_a_server_outside_the_job_is_reached() {
	spawn host "${SERVER[@]}"
	wait_for host_listens
	assert in_job 1 -- "${CLIENT[@]}"
	assert in_job 1 -- cm_trace bound_request "$VM_ADDR" "$PORT"
}

# With the longest --wait, a wait would outlast the test.
test_nobody_waits_for_a_rank_that_has_died() {
	spawn other cmfilter run --job 1 -- "${OTHER_SERVER[@]}"
	start_server 1
	stop server1 KILL
	run in_job 1 --wait 900s -- "${CLIENT[@]}"
	assert_contains "$stderr" "RDMA_CM_EVENT_REJECTED, error 8"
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

test_a_suspension_does_not_use_up_the_wait() {
	spawn client cmfilter run --job 1 --wait 6s -- "${CLIENT[@]}"
	wait_for lists 1 "no_match="
	kill -STOP "${pid[client]}"
	tap_pause 7
	start_server 1
	kill -CONT "${pid[client]}"
	finish client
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

# libfabric's XRC mode binds the UDP port with the number of its TCP port.
test_free_ports_differ_between_jobs() {
	local job

	echo 60990 60997 >"$PORT_RANGE"
	for job in {1..6}; do
		spawn "rank$job" cmfilter run --job "$job" -- cm_trace tcp_and_udp_port "$VM_ADDR" 0
		wait_for_line "rank$job.log" ^waiting
	done
	assert_eq "$(grep -h '^6099[0-7]$' rank?.log | sort -u | wc -l)" 6
}

teardown() {
	echo 32768 60999 >"$PORT_RANGE"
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
	assert_match "$(SLURM_JOB_ID=77 SLURM_PROCID=0 SLURM_STEP_ID=-5 "${show[@]}" 2>&1)" "job=77 "
	SLURM_PROCID=0 SLURM_JOB_ID=77 SLURM_STEP_ID=3 assert in_job ' Auto' -- \
		sh -c 'cmfilter list --job 77.3 && ! cmfilter list --job 77'
	fails 2 "no launcher found" "${show[@]}"
}

test_an_unused_job_says_so_once() {
	fails 3 "job 1 made no connection" in_job 1 -- sh -c 'exit 3'
	SLURM_PROCID=0 fails 0 "job 1 made no connection" in_job 1 -- true
	SLURM_PROCID=1 assert_status 0 in_job 1 -- true
	assert_eq "$stderr" ""

	run in_job 1 --wait 0 -- "${CLIENT[@]}"
	refute grep "no connection" <<<"$stderr"
}

# As on Enterprise Linux 8
test_it_says_so_without_pidfd_open() {
	mkfifo end
	spawn rank strace -o calls.log -e inject=pidfd_open:error=ENOSYS \
		cmfilter run --job 1 -- sh -c 'echo started; read -r line <end'
	wait_for_line rank.log ^started
	assert has_line calls.log '^pidfd_open.*INJECTED'
	assert_contains "$(cmfilter list --job 1)" "job=1 "
	refute has_line rank.log "no connection"
	echo >end
	wait_for_line rank.log "job 1 made no connection"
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
	fails 2 "the module's deadline" in_job 1 --wait 1h -- true
	fails 1 "shorten --wait" in_job 1 --wait 901s -- true
	fails 127 "cannot run 'no-such-program'" in_job 1 -- no-such-program
}

tap_main
