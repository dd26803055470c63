#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The commands that drain and guard, that tell tenants apart, and that show clients.
# vm: make=promtool
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

SERVICE=(--port "$PORT")
AS_OTHER=(setpriv --reuid 1000 --regid 1000 --clear-groups)

# guard NAME OPTION...
guard() {
	spawn "$1" cmfilter guard "${SERVICE[@]}" "${@:2}"
	wait_for_line "$1.log" ^guarding
}

# refused REASON OPTION...
refused() {
	assert_status 1 cmfilter connect "$VM_ADDR" "${SERVICE[@]}" "${@:2}"
	assert_contains "$stdout" "rejected reason=$1 "
}

test_drain_returns_when_the_server_has_nobody() {
	listener old --share
	spawn client stock_client "$VM_ADDR" "$PORT" --wait
	wait_for_line old.log ^established
	listener new --share

	fails 1 "still has 1 connection;" \
		cmfilter drain "${SERVICE[@]}" --pid "${pid[old]}" --timeout 100ms
	assert_contains "$stdout" $'\n'"remains client=$VM_ADDR:"
	assert cmfilter resume "${SERVICE[@]}"
	assert is_listed " draining "
	reaches new

	spawn drain cmfilter drain "${SERVICE[@]}" --pid "${pid[old]}"
	wait_for_line drain.log ^draining
	assert cmfilter drain "${SERVICE[@]}" --pid "${pid[old]}" --cancel
	finish drain 1
	spawn drain cmfilter drain "${SERVICE[@]}" --pid "${pid[old]}"
	wait_for_line drain.log ^draining
	refute has_ended drain
	stop client KILL
	finish drain
	assert has_line drain.log ^drained

	fails 1 "process 1 does not listen there" cmfilter drain "${SERVICE[@]}" --pid 1
	fails 2 "needs --pid" cmfilter drain "${SERVICE[@]}"
}

test_pause_chooses_exactly_the_catch_all() {
	listener other
	listener db --match 0:str=db
	assert_json "$(cmfilter pause "${SERVICE[@]}" --exact --json)" 'map(.filter) == ["catch-all"]'
	reaches db --data 0:str=db
}

test_a_holder_keeps_clients_from_a_server_that_has_crashed() {
	start holder hold "${SERVICE[@]}" --paused --for 60s
	listener first --addr "$VM_ADDR"
	assert cmfilter resume "${SERVICE[@]}"
	stop first KILL

	listener second --addr "$VM_ADDR"
	spawn client cmfilter connect "$VM_ADDR" "${SERVICE[@]}" --data 0:hex=1b5b
	wait_for is_listed " parked " requests
	assert_json "$(cmfilter requests --json)" '.[0].requests | map(.data) == ["1b5b"]'
	assert cmfilter resume "${SERVICE[@]}"
	finish client
}

is_explained() {
	[[ $(cmfilter explain "${SERVICE[@]}" "${@:2}") == *"$1"* ]]
}

test_a_holder_bounds_the_outage_unless_it_is_on_demand() {
	assert_match "$(cmfilter hold "${SERVICE[@]}" -- true)" 'hold_ms=10000$'
	assert_match "$(cmfilter hold --job 1 -- true)" 'hold_ms=60000$'

	start holder hold "${SERVICE[@]}" --for 100ms
	listener server
	stop server KILL
	wait_for is_explained "outcome=rejected cause=outage"
	refused 8
	assert is_listed outage=1
	start starter hold "${SERVICE[@]}" --on-demand -- cmfilter listen "${SERVICE[@]}" --reply late
	reaches late
}

test_a_guard_refuses_and_says_why() {
	spawn monitor cmfilter monitor
	wait_for_line monitor.log monitoring
	listener db --guarded
	refused 8
	assert is_explained cause=unguarded

	guard first --allow "${VM_ADDR%.*}.0/24" --deny "$VM_ADDR2" --rate 1/h --per-client 5
	assert_match "$(<first.log)" ' allowed=1 denied=1 per_client=5 rate=1 rate_ms=3600000$'
	reaches db
	refused 28
	stop first KILL
	refused 28 --from "$VM_ADDR2"
	assert_status 1 cmfilter explain "${SERVICE[@]}" --from "$VM_ADDR2"
	assert_match "$stdout" '^refused .* cause=denied'
	assert is_explained "guard_needs="
	assert_match "$(cmfilter list "${SERVICE[@]}")" \
		"refused denied=1 rate_limit=1 unguarded=1.*deny +$VM_ADDR2/32"
	assert_contains "$(cmfilter metrics)" 'owner="root",cause="rate_limit"} 1'
	wait_for_line monitor.log '^refused .* cause=denied'
	assert has_line monitor.log "^taken .* peer=$VM_ADDR:.* pid=${pid[db]} "

	fails 1 "only its owner or an administrator" \
		"${AS_NOBODY[@]}" cmfilter guard "${SERVICE[@]}" --lift
	assert cmfilter guard "${SERVICE[@]}" --lift
	refused 8
}

test_lists_are_read_as_people_write_them() {
	printf '\xef\xbb\xbf# hosts\r\n\r\n 10.1.2.3/16 , "10.2.0.1";10.3.0.0/255.255.0.0 # a, b\r' >list
	printf ' ;10.9.0.9\n[2001:DB8::1]\t::ffff:10.4.0.1\xc2\xa0\nGID:fe80::2:1,10.2.0.1' >>list
	guard guard --allow-file list --deny-file /dev/null --deny '10.1.1.0/24, 010.1.3.0/24'
	assert_json "$(cmfilter list "${SERVICE[@]}" --json)" '.[0].services[0].guard.prefixes |
		map(.rule[:1] + .clients) == ["a10.1.0.0/16", "d10.1.1.0/24", "d10.1.3.0/24",
			"a10.2.0.1/32", "a10.3.0.0/16", "a10.4.0.1/32", "a2001:db8::1/128",
			"agid:fe80::2:1/128"]'
}

# bad_list TEXT MESSAGE
bad_list() {
	printf %b "$1" >list
	fails 2 "$2" cmfilter guard "${SERVICE[@]}" --allow-file list
}

test_a_list_that_could_be_misread_is_refused() {
	bad_list '10.0.0.1\r\n\r\nnode\e7\r\n' "list, line 3: 'node\\x1b7' is not a network"
	bad_list '10.0.0.0 255.255.0.0' "'255.255.0.0' is no client's address"
	bad_list '10.0.0.0/255.0.255.0' "has a gap in its mask"
	bad_list '\xff\xfe1\x000\x00' "UTF-16"
	fails 1 "give addresses" cmfilter guard --port 1 --udp --deny gid:fe80::1
	bad_list '# nobody yet\n' "list names no network"
	fails 2 "at most" cmfilter guard "${SERVICE[@]}" --deny-file <(yes ::1)
	fails 1 "cannot read 'absent'" cmfilter guard "${SERVICE[@]}" --deny-file absent
	fails 2 "--allow names no network" cmfilter guard "${SERVICE[@]}" --allow ''
	fails 2 "has no time" cmfilter guard "${SERVICE[@]}" --rate 10
	fails 2 "guard needs" cmfilter guard "${SERVICE[@]}"
}

test_two_accounts_have_an_address_each() {
	spawn first "${AS_NOBODY[@]}" cmfilter listen "${SERVICE[@]}" --addr "$VM_ADDR" --reply first
	await_ready first
	spawn second "${AS_OTHER[@]}" cmfilter run "${SERVICE[@]}" -- \
		rping -s -a "$VM_ADDR2" -p "$PORT"
	wait_for is_listed " rping "

	assert_json "$("${AS_NOBODY[@]}" cmfilter list --json)" \
		'.[0].services | map([has("hidden"), (.members | length)]) == [[false, 1], [true, 0]]'
	assert_json "$("${AS_NOBODY[@]}" cmfilter pause "${SERVICE[@]}" --json)" \
		'map(.user) == ["nobody"]'
	assert is_explained "command=rping" --addr "$VM_ADDR2"
	fails 1 "has several owners" cmfilter explain "${SERVICE[@]}"
	fails 1 "has several owners" cmfilter guard "${SERVICE[@]}" --per-client 1
	fails 1 "several users have addresses" "${AS_OTHER[@]}" cmfilter listen "${SERVICE[@]}"
	assert rping -c -a "$VM_ADDR2" -p "$PORT" -C 1

	assert cmfilter resume "${SERVICE[@]}" --owner nobody
	reaches first
}

test_metrics_have_labels_and_pass_promtool() {
	local labels="service=\"port $PORT\",owner=\"root\",filter=\"--match 0:str=db\"" line

	listener one --match 0:str=db --balance clients
	listener two --match 0:str=db --balance clients
	listener odd --match '0:str=a"b\c'
	reaches one --data 0:str=db
	spawn client stock_client "$VM_ADDR2" "$PORT" --data 646200 --wait
	wait_for_line client.log ^reply
	assert_match "$(cmfilter clients --pid "${pid[one]}")" \
		$'^SERVICE [ -~]*\n'"port $PORT +$VM_ADDR +[01] +0 sharer +${pid[one]} [ -~]*\$"

	cmfilter metrics >metrics.prom
	for line in "listeners{$labels} 2" "connections{$labels} 1" "clients{$labels} 2" \
		"answer_seconds_bucket{$labels,le=\"+Inf\"} 2"; do
		assert grep -qxF "cmfilter_filter_$line" metrics.prom
	done
	assert promtool check metrics <metrics.prom
	assert_eq "$("${AS_NOBODY[@]}" cmfilter metrics | grep -c filter=)" 0
}

tap_main
