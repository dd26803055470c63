#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# cmfilter hold, list and explain, and the errors of a host that is not ready.
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

teardown() {
	[[ -e /sys/module/ib_cm_filter ]] || modprobe ib_cm_filter
	ip address flush dev lo to 203.0.113.2/32
	vm_device_restore
}

test_without_the_module() {
	assert_status 0 cmfilter
	assert_contains "$stdout" "No services"
	assert_status 0 cmfilter --json
	assert_json "$stdout" '.[0].services == []'

	mount -t tmpfs none /dev/infiniband
	run cmfilter
	umount /dev/infiniband
	assert_eq "$status" 1
	assert_contains "$stderr" "/dev/infiniband/cm_filter is missing"

	rmmod ib_cm_filter
	fails 1 "not loaded; as root, run 'modprobe ib_cm_filter'" cmfilter
	fails 1 "not loaded" cmfilter listen --port "$PORT"
}

test_hold_parks_a_request() {
	start holder hold --port "$PORT" --for '1m 30.5S' --backlog 7
	assert_contains "$(<holder.log)" "hold_ms=90500"
	spawn client stock_client "$VM_ADDR" "$PORT" --data 01
	wait_for is_listed " waiting=1 "
	assert_status 0 cmfilter list --json
	assert_json "$stdout" '.[0].services[0].members[0] |
		.role == "holder" and .parked == 1 and .hold_ms == 90500 and .backlog == 7'
	listener late --match 0:u8=1
	finish client
	assert_eq "$(<client.log)" "reply: late"

	fails 1 "timed out" cmfilter connect "$VM_ADDR" --port "$PORT" --timeout 300ms
	stop holder
	assert_eq "$status" 0
}

test_hold_with_a_command() {
	# shellcheck disable=SC2016 # for the inner shell
	assert_status 7 cmfilter hold --sid auto --for 500ms -- \
		sh -c 'cmfilter explain --sid "$CMFILTER_SID"; exit 7'
	assert_match "$stdout" $'^holding .* hold_ms=500\nmatch .* outcome=parked .*role=holder'
	assert_status 137 cmfilter hold --job 1 -- sh -c 'kill -KILL $$'
	fails 127 "cannot run 'no-such-program'" cmfilter hold --job 1 -- no-such-program

	start holder hold --job 1 -- sh -c 'trap "exit 5" TERM; echo armed; sleep 600 & wait'
	wait_for_line holder.log armed
	stop holder
	assert_eq "$status" 5
}

test_other_users() {
	listener secret --match 0:str=secret
	fails 1 "user root, who does not admit you" "${AS_NOBODY[@]}" cmfilter listen --port "$PORT"
	assert_status 0 "${AS_NOBODY[@]}" cmfilter list --port "$PORT"
	assert_match "$stdout" "owner=root filters=1.*hidden"
	assert_eq "${stdout/secret/}" "$stdout"

	start holder hold --port "$PORT" --group nogroup
	spawn guest "${AS_NOBODY[@]}" cmfilter listen --port "$PORT" --reply guest
	await_ready guest
	reaches guest
}

test_list() {
	local odd=$'a\e[2J\nb'

	ln -s "$(command -v cmfilter)" "$odd"
	spawn odd "./$odd" hold --job 5 --match 3:u8=2/3
	listener rank --match 0:str=job --match 4:be32=17 --backlog 9
	await_ready odd
	reaches rank --data 0:str=job --data 4:be32=17
	assert_status 1 stock_client "$VM_ADDR" "$PORT" --data 1b5b

	assert_status 0 cmfilter
	assert_match "$stdout" "^service port=$PORT .* arrived=2 taken=1
  refused no_match=1
  device name=$VM_DEVICE index=[0-9]+
 +MEMBER ROLE .* FILTER
 +[0-9]+ listener +${pid[rank]} cmfilter +root +0 +9 +1 +1 +0 --match 0:str=job --match 4:be32=17
service job=5 "
	assert_contains "$stdout" 'a\x1b[2J\x0ab'

	assert_status 0 cmfilter list --port "$PORT" --json
	assert_json "$stdout" '.[0].services | length == 1 and (.[0] |
		.refused.no_match == 1 and (.refused | add) == 1 and .devices[0].name == env.VM_DEVICE and
		.members[0].pid == '"${pid[rank]}"' and
		(.refusals | length == 1 and .[0].cause == "no_match" and .[0].data == "1b5b" and
			(.[0].peer | startswith(env.VM_ADDR))))'
	fails 1 "cannot list job 4: nothing listens" cmfilter list --job 4
}

test_explain() {
	listener near --match 0:be32=0x10000000
	listener swapped --match 0:be32=17
	listener placed --match 0:be32=18 --addr "$VM_ADDR2"

	assert_status 0 cmfilter explain --port "$PORT" --data 0:be32=18 --addr "$VM_ADDR2"
	assert_match "$stdout" "^match .* outcome=queued .* pid=${pid[placed]} "
	assert_status 1 cmfilter explain --port "$PORT" --data 0:le32=17
	assert_match "$stdout" "^miss [ -~]*
  nearest [ -~]* filter=\"--match 0:be32=17\"
    differs part=data offset=0 want=00 mask=ff got=11
    differs part=data offset=3 want=11 mask=ff got=00
    hint text=\"bytes 0 to 3 match in the other byte order"
	assert_status 1 cmfilter explain --port "$PORT" --data 0:be32=18 --addr "$VM_ADDR" --json
	assert_json "$stdout" '.[0] | .event == "miss" and (.nearest | length == 3) and
		.nearest[0].differs == [{part: "addr"}] and .nearest[0].hint == null'
	fails 1 "nothing listens there" cmfilter explain --job 4
}

# explains EXPRESSION OPTION...
explains() {
	run cmfilter explain --port "$PORT" --json "${@:2}"
	assert_json "$stdout" ".[0] | $1"
}

test_explain_says_what_the_outcome_depends_on() {
	listener bound --addr "$VM_ADDR"
	reaches bound
	assert_status 0 cmfilter explain --port "$PORT"
	assert_match "$stdout" "^depends [ -~]* on=--addr count=1
  case outcome=queued [ -~]* filter=\"--addr $VM_ADDR\"
  otherwise outcome=rejected$"
	explains '.outcome == "queued"' --addr "$VM_ADDR"
	explains '.outcome == "rejected"' --addr "$VM_ADDR2"
	fails 1 "has the address 203.0.113.1" cmfilter explain --port "$PORT" --addr 203.0.113.1

	listener family --match 0:u8=2 --addr 0.0.0.0
	explains ".on == \"--addr\" and .cases[0].pid == ${pid[family]}" --data 0:u8=2
	listener any --match 0:u8=1
	explains ".pid == ${pid[any]}" --data 0:u8=1
	listener network --match 0:u8=1 --from 10.0.0.0/8
	listener subnet --match 0:u8=1 --from 10.0.0.0/16
	explains ".on == \"--from\" and .otherwise.pid == ${pid[any]} and
		(.cases | map(.pid)) == [${pid[network]}, ${pid[subnet]}]" --data 0:u8=1
}

test_explain_knows_pauses_full_queues_and_datagrams() {
	listener server --backlog 1
	assert cmfilter pause --port "$PORT"
	explains '.outcome == "paused"'
	spawn client stock_client "$VM_ADDR" "$PORT"
	wait_for is_listed " waiting=1 "
	explains '.outcome == "dropped"'

	listener datagrams --udp
	start holder hold --port "$PORT" --udp --addr "$VM_ADDR"
	explains '.cases[0].outcome == "rejected" and .otherwise.outcome == "queued"' --udp
	explains '.outcome == "rejected" and (.nearest[0].hint.text | contains("cannot wait"))' \
		--udp --addr "$VM_ADDR"
}

test_an_address_that_the_host_lacks_is_named() {
	local command

	listener other --match 0:u8=1
	ip address add 203.0.113.2/32 dev lo
	for command in hold run; do
		fails 0 "for --addr 203.0.113.2 here yet" \
			cmfilter "$command" --port "$PORT" --addr 203.0.113.2 -- true
		fails 0 "for --addr 203.0.113.1 here yet" \
			cmfilter "$command" --port "$PORT" --addr 203.0.113.1 -- true
		assert_status 0 cmfilter "$command" --port "$PORT" --addr "$VM_ADDR/24" -- true
		assert_eq "$stderr" ""
	done
}

tap_main
