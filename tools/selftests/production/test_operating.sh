#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The commands that start, pause and watch servers.
# shellcheck source=tools/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

DB=(--port "$PORT" --match 0:str=db)

is_listed() {
	[[ $(cmfilter "${2:-list}" --port "$PORT") == *"$1"* ]]
}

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

test_on_demand_refuses_what_cannot_work() {
	fails 2 "needs a command" cmfilter hold "${DB[@]}" --on-demand
	fails 2 "never parked" cmfilter hold "${DB[@]}" --udp --on-demand -- true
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
	start old hold "${DB[@]}"
	waiting_client client
	start bridge hold "${DB[@]}"
	stop old
	start new hold "${DB[@]}"
	stop bridge
	listener db --match 0:str=db
	finish client
}

test_a_server_and_a_more_specific_holder_warn_of_each_other() {
	start holder hold "${DB[@]}"
	listener early
	refute grep cmfilter: holder.log early.log
	waiting_client client
	wait_for_line holder.log "^cmfilter: process ${pid[early]} .* less specific"
	stop early
	spawn late cmfilter run --port "$PORT" -- rdma_server -s :: -p "$PORT"
	wait_for_line late.log "^cmfilter: process ${pid[holder]} .* more specific"

	assert_status 0 cmfilter hold --port "$PORT" --addr "$VM_ADDR" -- true
	assert_contains "$stderr" "process ${pid[late]} (rdma_server) has a less specific"
}

test_mine_keeps_root_out_of_another_users_service() {
	local command

	spawn squatter "${AS_NOBODY[@]}" cmfilter listen --port "$PORT" --mine
	await_ready squatter
	for command in listen hold; do
		fails 1 "--mine rules out" cmfilter "$command" "${DB[@]}" --mine
	done
	run cmfilter run "${DB[@]}" --mine -- rdma_server -p "$PORT"
	assert_contains "$stderr" "--mine rules out"
	assert cmfilter hold "${DB[@]}" -- true
	assert "${AS_NOBODY[@]}" cmfilter hold "${DB[@]}" --mine -- true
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
