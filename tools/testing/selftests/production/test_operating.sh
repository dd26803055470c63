#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The commands that start, pause and watch servers.
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

DB=(--port "$PORT" --match 0:str=db)

# waiting_client NAME: its request for "db" is in a queue, and is the only one
waiting_client() {
	spawn "$1" cmfilter connect "$VM_ADDR" --port "$PORT" --data 0:str=db
	wait_for is_listed " waiting=1 "
}

test_a_server_starts_for_each_first_request() {
	start holder hold "${DB[@]}" --on-demand -- cmfilter listen "${DB[@]}" --count 1 --reply db
	assert_status 1 cmfilter connect "$VM_ADDR" --port "$PORT" --data 0:str=typo
	refute has_line holder.log ^started

	reaches db --data 0:str=db
	wait_for_line holder.log '^exited pid=[0-9]+ status=0$'
	refute has_line holder.log ^started 2
	reaches db --data 0:str=db
	wait_for_line holder.log ^exited 2
	stop holder
	assert_eq "$status" 0
}

test_a_server_that_fails_is_started_again() {
	start holder hold "${DB[@]}" --on-demand -- \
		sh -c "test -e mended && exec cmfilter listen ${DB[*]} --reply db"
	waiting_client client
	wait_for_line holder.log '^exited .* status=1$' 2
	touch mended
	finish client

	stop holder
	assert_eq "$status" 0
	assert_contains "$(cmfilter)" "No services"
}

test_on_demand_outlives_its_reader() {
	local reader state

	for state in gone blocked; do
		mkfifo "$state"
		exec {reader}<>"$state"
		spawn holder bash -c "exec $reader<&-; exec cmfilter hold ${DB[*]} --on-demand -- sh -c \
			'exec cmfilter listen ${DB[*]} --count 1 --reply db >/dev/null' \
			>$state"
		read -r -t "$TAP_WAIT" -u "$reader"
		if [[ $state == gone ]]; then
			exec {reader}<&-
		else
			refute dd if=/dev/zero of="$state" oflag=nonblock 2>/dev/null
		fi
		reaches db --data 0:str=db --timeout "$TAP_WAIT"
		reaches db --data 0:str=db --timeout "$TAP_WAIT"
		stop holder
		assert_eq "$status $(<holder.log)" \
			"0 cmfilter: nothing reads the output, so it will lack lines; going on"
	done
}

test_on_demand_refuses_what_cannot_work() {
	fails 2 "needs a command" cmfilter hold "${DB[@]}" --on-demand
	fails 2 "never parked" cmfilter hold "${DB[@]}" --udp --on-demand -- true
	fails 2 "never parked" cmfilter hold "${DB[@]}" --udp --for 1s -- true
	fails 127 "cannot run 'no-such'" cmfilter hold "${DB[@]}" --on-demand -- no-such
}

test_requests_stay_parked_until_each_server_is_ready() {
	local round

	start holder hold "${DB[@]}" --paused --on-demand -- cmfilter listen "${DB[@]}" --count 1
	for round in 1 2; do
		waiting_client client
		wait_for_line holder.log ^listening "$round"
		assert_json "$(cmfilter list --json)" '.[0].services[0].members |
			map([.role, .paused, .parked]) == [["holder", true, 1], ["listener", false, 1]]'
		assert_status 0 cmfilter resume --port "$PORT"
		finish client
		wait_for_line holder.log ^exited "$round"
	done
}

test_pause_chooses_by_filter_and_process() {
	listener one --match 0:str=db --addr "$VM_ADDR" --share
	listener two --match 0:str=db --addr "$VM_ADDR" --share
	listener web --match 0:str=web

	assert_status 0 cmfilter pause --port "$PORT" --pid "${pid[one]}"
	assert_match "$stdout" "^paused port=$PORT [ -~]* pid=${pid[one]} [ -~]*$"
	reaches two --data 0:str=db
	reaches two --data 0:str=db
	assert_match "$(cmfilter)" " paused +${pid[one]} [ -~]* 2 +0 +0 --match"
	assert_json "$(cmfilter list --json)" \
		'.[0].services[0].members[:2] | map([.taken, .own_taken]) == [[2, 0], [2, 2]]'

	assert_json "$(cmfilter pause "${DB[@]}" --json)" 'length == 2'
	waiting_client client
	reaches web --data 0:str=web
	assert cmfilter resume "${DB[@]}" --pid "${pid[one]}"
	finish client
	assert has_line client.log 'reply="one"'

	fails 1 "no listener or holder has that filter" cmfilter pause --port "$PORT" --match 0:str=x
	fails 1 "nothing listens there" cmfilter resume --job 4
	fails 1 "belongs to another user" "${AS_NOBODY[@]}" cmfilter pause --port "$PORT"
	fails 2 "--sid auto is for" cmfilter pause --sid auto
}

test_a_second_holder_bridges_the_restart_of_the_first() {
	start old hold "${DB[@]}" --for 60s
	waiting_client client
	start bridge hold "${DB[@]}" --for 60s
	stop old
	start new hold "${DB[@]}" --for 60s
	stop bridge
	listener db --match 0:str=db
	finish client
}

test_a_holder_warns_of_a_less_specific_server() {
	start holder hold "${DB[@]}" --for 60s
	spawn server cmfilter run --port "$PORT" -- rdma_server -s :: -p "$PORT"
	wait_for is_listed " rdma_server "
	refute grep cmfilter: holder.log server.log
	waiting_client client
	wait_for_line holder.log "^cmfilter: process ${pid[server]} .* less specific"

	assert_status 0 cmfilter hold --port "$PORT" --addr "$VM_ADDR" -- true
	assert_contains "$stderr" "process ${pid[server]} (rdma_server) has a less specific"

	start demand hold --job 1 --match 0:u8=1 --on-demand -- cmfilter listen --job 1
	spawn other cmfilter connect "$VM_ADDR" --job 1 --data 0:u8=1
	wait_for_line demand.log "^cmfilter: process .* less specific"
}

test_nobody_joins_an_owner_whom_they_do_not_trust() {
	local stranger=(setpriv --reuid 1000 --regid 1000 --clear-groups) joiner

	spawn port "${AS_NOBODY[@]}" cmfilter listen --port "$PORT" --match 0:u8=0
	spawn job "${AS_NOBODY[@]}" cmfilter hold --job 1 --match 0:be16=1 --group 1000
	await_ready port
	await_ready job
	fails 1 "user nobody, whom you do not trust; give --owner nobody" cmfilter listen "${DB[@]}"
	# shellcheck disable=SC2086 # several words
	for joiner in "hold ${DB[*]}" "run --port $PORT" "run --job 1"; do
		fails 1 "give --owner nobody" cmfilter $joiner -- touch started
		fails 1 "give --owner nobody" cmfilter $joiner --owner 1000 -- touch started
		fails 1 "user nobody, which --mine rules out" cmfilter $joiner --mine -- touch started
		refute test -e started
		assert cmfilter $joiner --owner $' nobody\r' -- true
	done
	fails 1 "give --owner nobody" "${stranger[@]}" cmfilter run --job 1 -- true
	fails 1 "--group is for the service's owner" \
		"${stranger[@]}" cmfilter hold --job 1 --owner nobody --group 1000 -- true
	fails 1 "user nobody, who does not admit you" \
		"${stranger[@]}" cmfilter run --port "$PORT" --owner nobody -- true
	assert "${stranger[@]}" cmfilter run --port "$PORT" --data 0:u8=1 -- true
	assert cmfilter pause --port "$PORT"

	spawn server cmfilter run --port "$PORT" --match 0:u8=1 --owner 65534 -- rping -s -p "$PORT"
	wait_for is_listed " rping "
	assert "${AS_NOBODY[@]}" cmfilter hold "${DB[@]}" --mine -- true
}

test_a_container_is_told_what_it_lacks() {
	fails 1 "CAP_NET_ADMIN on the host, or the module parameter trust_containers" \
		unshare --net sh -ec "ip link add v0 up type veth; ip address add 198.51.100.1/24 dev v0
			ip link set veth0 up; exec setpriv --reuid 1000 cmfilter listen --port $PORT"
}

test_a_stopped_holder_ends_as_its_command_did() {
	assert_status 0 python3 - <<-'END'
		import subprocess
		holder = subprocess.Popen("cmfilter hold --job 1 --".split() +
		                          ["sh", "-c", "echo up; exec sleep 600"], stdout=subprocess.PIPE)
		while holder.stdout.readline() not in (b"up\n", b""):
		    pass
		holder.terminate()
		print(holder.wait())
	END
	assert_eq "$stdout" -15
}

test_connections_are_listed() {
	local ends

	listener server
	spawn client cmfilter connect "$VM_ADDR" --port "$PORT" --message x
	finish client
	spawn rping_server cmfilter run --port "$PORT" --addr "$VM_ADDR2" -- \
		rping -s -a "$VM_ADDR2" -p "$PORT"
	wait_for is_listed " rping "
	spawn rping rping -c -a "$VM_ADDR2" -p "$PORT"
	wait_for is_listed " rping " connections
	wait_for is_listed established connections

	ends="$VM_ADDR2:$PORT +[0-9.:]+ +$VM_DEVICE +[0-9]+ +[0-9]+ +${pid[rping_server]}"
	assert_match "$(cmfilter connections)" $'^STATE .* USER\n'"established +in +port $PORT +$ends rping +root$"
	# shellcheck disable=SC2016 # jq's variables
	assert_json "$(cmfilter connections --json && rdma -j resource show qp | jq -c .)" '
		.[0].connections[0] as $ours | (.[1] | map({(.pid | tostring): .lqpn}) | add) as $qps |
		$ours.port == '"$PORT"' and $ours.closed == false and
		$ours.qp_num == $qps["'"${pid[rping_server]}"'"] and
		$ours.peer_qp_num == $qps["'"${pid[rping]}"'"]'
	assert_json "$(cmfilter connections --job 1 --json)" '.[0].connections == []'
	assert_eq "$("${AS_NOBODY[@]}" cmfilter connections)" ""
}

test_totals_outlive_the_service_and_suit_prometheus() {
	local before

	before=$(cmfilter metrics --json)
	listener db --match 0:str=db
	reaches db --data 0:str=db
	assert_status 1 cmfilter connect "$VM_ADDR2" --port "$PORT"
	assert_json "$(cmfilter list --port "$PORT" --json)" '.[0].services[0] |
		.refused.queue_full == 0 and .refusals[0].local == env.VM_ADDR2 + ":'"$PORT"'"'
	stop db

	cmfilter metrics >metrics.prom
	assert_status 0 /usr/bin/python3 - <<-'END'
		import json
		from prometheus_client.parser import text_string_to_metric_families as parse
		print(json.dumps({sample.labels.get("cause", sample.name): sample.value
		                  for family in parse(open("metrics.prom").read())
		                  for sample in family.samples if family.type != "unknown"}))
	END
	assert_json "$before"$'\n'"$stdout" '
		.[1].cmfilter_requests_arrived_total == .[0].arrived + 2 and
		.[1].cmfilter_requests_taken_total == .[0].taken + 1 and .[1].cmfilter_services == 0 and
		.[1].no_match == .[0].refused.no_match + 1 and .[1].bad_header == 0'
}

test_monitor() {
	spawn all cmfilter monitor --json
	spawn own "${AS_NOBODY[@]}" cmfilter monitor
	wait_for_line all.log monitoring
	wait_for_line own.log monitoring

	listener db --match 0:str=db
	assert_status 1 cmfilter connect "$VM_ADDR" --port "$PORT" --data 0:hex=1b5b
	assert cmfilter pause --port "$PORT"
	stop db
	assert "${AS_NOBODY[@]}" cmfilter hold --job 5 -- true
	wait_for_line all.log '"left".*"job":5'
	wait_for_line own.log ^left

	assert_json "$(<all.log)" '
		map(.event) == ["monitoring", "joined", "arrived", "refused", "paused", "left",
			"joined", "left"] and
		.[1].pid == '"${pid[db]}"' and .[1].filter == "--match 0:str=db" and
		.[3].cause == "no_match" and .[3].data == "1b5b" and .[3].device == env.VM_DEVICE'
	assert_match "$(<own.log)" $'^monitoring\njoined [ -~]* job=5 [ -~]* user=nobody [ -~]*\nleft [ -~]*$'
	stop own
	assert_eq "$status" 0
}

tap_main
