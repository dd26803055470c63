#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# cmfilter listen and cmfilter connect.
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

test_data_message_and_events() {
	listener db --match 0:str=db --count 1
	reaches db --data 0:str=db --message 'hello there'
	assert_contains "$stdout" $'\n''echo message="hello there"'
	finish db
	assert_match "$(<db.log)" "^listening port=$PORT .* filter=\"--match 0:str=db\"
request id=1 peer=$VM_ADDR:[0-9]+ local=$VM_ADDR:$PORT device=$VM_DEVICE data=6462 text=\"db\"
established id=1
disconnected id=1$"
}

test_no_data_is_all_zeroes() {
	listener zero --match 0:be32=0
	listener one --match 0:u8=1
	assert_status 0 stock_client "$VM_ADDR" "$PORT"
	assert_eq "$stdout" "reply: zero"
}

test_the_last_byte_and_the_longest_message() {
	local message

	printf -v message '%04096d' 7
	listener last --match 55:u8=1
	reaches last --data 55:u8=1 --message "$message"
	assert_contains "$stdout" "\"$message\""
	start job listen --job 7 --match 91:u8=1 --reply job
	assert_status 0 cmfilter connect "$VM_HOSTNAME" --sid 0x1002434D00000007 --data 91:u8=1 \
		--message ''
	assert_contains "$stdout" $'reply="job"\necho message=""'
}

test_addresses_route() {
	listener second --addr "$VM_ADDR2"
	listener six --addr ::
	listener source --addr "$VM_ADDR" --from "$VM_ADDR2/24" --dev "$VM_DEVICE"
	assert_contains "$(<source.log)" "--from ${VM_ADDR2%.*}.0/24 --addr $VM_ADDR --dev $VM_DEVICE"
	reaches source --from "$VM_ADDR2"
	VM_ADDR=$VM_ADDR2 reaches second
	VM_ADDR=[$VM_ADDR6] reaches six
	assert has_line six.log "peer=\\[$VM_ADDR6\\]:"
}

test_a_mapped_address_is_its_ipv4_address() {
	local udp

	for udp in '' udp; do
		listener "mapped$udp" --addr "::ffff:$VM_ADDR" \
			--from "[::FFFF:$VM_ADDR2]/128" ${udp:+--udp}
		assert_contains "$(<"mapped$udp.log")" "--from $VM_ADDR2 --addr $VM_ADDR\""
		reaches "mapped$udp" --from "$VM_ADDR2" ${udp:+--udp}
		VM_ADDR=::ffff:$VM_ADDR reaches "mapped$udp" --from "::ffff:$VM_ADDR2" ${udp:+--udp}
	done
	assert_status 0 cmfilter explain --port "$PORT" --addr "::ffff:$VM_ADDR" --from "$VM_ADDR2"
	fails 1 "the same filter" cmfilter listen --port "$PORT" --addr "$VM_ADDR" --from "$VM_ADDR2"
}

# with_name 'ADDRESS...' COMMAND...: run COMMAND where "server" has these addresses
with_name() {
	# shellcheck disable=SC2086 # a line for each
	printf '%s server\n' $1 >hosts
	unshare --mount sh -c 'mount --bind hosts /etc/hosts && exec "$@"' - "${@:2}"
}

# answers NAME 'ADDRESS...' OPTION...
answers() {
	assert_status 0 with_name "$2" cmfilter connect server --port "$PORT" "${@:3}"
	assert_match "$stdout" "^established [ -~]* reply=\"$1\"$"
	assert_eq "$stderr" ""
}

test_each_address_of_a_name_is_tried() {
	local udp both="$VM_ADDR6 $VM_ADDR"

	for udp in '' udp; do
		# Whichever family the resolver puts first, one of these needs the second.
		listener "four$udp" --addr 0.0.0.0 --match 0:u8=4 ${udp:+--udp}
		listener "six$udp" --addr :: --match 0:u8=6 ${udp:+--udp}
		answers "four$udp" "$both" --data 0:u8=4 ${udp:+--udp}
		answers "six$udp" "$both" --data 0:u8=6 --retry ${udp:+--udp}
	done
	answers four "$both" --data 0:u8=4 --from "$VM_ADDR2"
	answers six "$both" --data 0:u8=6 --from ::

	assert_status 1 with_name "$both $VM_ADDR" cmfilter connect server --port "$PORT"
	assert_eq "$(grep -c 'reason 8' <<<"$stderr")" 2
	assert_contains "$stderr" "on $VM_ADDR6:"
	assert_contains "$stderr" "on $VM_ADDR:"
}

test_a_silent_address_hides_no_other() {
	start holder hold --port "$PORT" --addr "$VM_ADDR6"
	listener four --addr "$VM_ADDR"
	answers four "$VM_ADDR6 $VM_ADDR" --timeout 8s
	assert_contains "$(cmfilter list)" withdrawn=1
}

has_refused() {
	[[ $(cmfilter list) == *no_match=* ]]
}

test_nor_does_it_hide_one_that_is_tried_again() {
	local silent late

	# Whichever the resolver puts first, the silent one is once the last.
	for silent in "$VM_ADDR6" "$VM_ADDR"; do
		late=$([[ $silent == "$VM_ADDR" ]] && echo "$VM_ADDR6" || echo "$VM_ADDR")
		start holder hold --port "$PORT" --addr "$silent"
		spawn client with_name "$VM_ADDR6 $VM_ADDR" \
			cmfilter connect server --port "$PORT" --retry --timeout 16s
		wait_for has_refused
		listener late --addr "$late"
		finish client
		stop late
		stop holder
	done
}

test_a_servers_refusal_is_final() {
	listener busy --reject
	fails 1 "reason 28" with_name "$VM_ADDR6 $VM_ADDR" cmfilter connect server --port "$PORT"
	assert_contains "$(cmfilter list)" " arrived=1 "
}

test_json_and_text_escape_a_peers_bytes() {
	local bytes=$'a\e[2J\n"\\\xff' escaped='a\x1b[2J\x0a\x22\x5c\xff'

	start server listen --port "$PORT" --json --count 2 --reply "$bytes"
	reaches "$escaped" --message "$bytes" --data 0:hex=611b5b324a0a225cff
	assert_contains "$stdout" "message=\"$escaped\""
	assert_status 0 cmfilter --json connect "$VM_ADDR" --port "$PORT" --message "$bytes"
	finish server
	escaped=$escaped assert_json "$stdout"$'\n'"$(<server.log)" '
		.[0].event == "established" and .[0].reply == env.escaped and
		.[1] == {event: "echo", message: env.escaped} and
		.[2] == {event: "listening", port: 7471, space: "tcp", sid: "0x0000000001061d2f",
			 filter: "catch-all"} and
		.[3].data == "611b5b324a0a225cff" and .[3].text == null and length == 9'
}

test_rejections() {
	listener busy --match 0:u8=1 --reject
	fails 1 "reason 28" cmfilter connect "$VM_ADDR" --port "$PORT" --data 0:u8=1
	assert_match "$stdout" '^rejected reason=28 .* reply="busy"$'
	wait_for_line busy.log '^rejected id=1 by=listener reason=28'
	fails 1 "reason 8, no listener; 'cmfilter explain'" \
		cmfilter connect "$VM_ADDR" --port "$PORT" --json
	assert_contains "$stdout" '{"event":"rejected","reason":8,'
	assert_json "$stdout" ".[0].peer == \"$VM_ADDR\""
	stop busy INT
	assert_eq "$status" 0
}

has_refused() {
	[[ $(cmfilter list --port "$PORT") == *no_match* ]]
}

test_retry() {
	listener other --match 0:u8=1
	spawn client cmfilter connect "$VM_ADDR" --port "$PORT" --data 0:u8=2 --retry
	wait_for has_refused
	listener late --match 0:u8=2 --quiet --count 1
	finish client
	finish late
	assert_contains "$(<client.log)" 'reply="late"'
	refute has_line late.log request
	fails 1 "--timeout" cmfilter connect "$VM_ADDR" --port "$PORT" --retry --timeout 500ms
}

test_sharing_and_conflicts() {
	listener first --match 0:u8=1 --share --count 1
	listener second --match 0:u8=1 --share --count 1
	fails 1 "(cmfilter) has the same filter; give both --share" \
		cmfilter listen --port "$PORT" --match 0:u8=1
	assert_match "$stderr" "process (${pid[first]}|${pid[second]}) "
	fails 1 "(cmfilter) has --match 0:u8=1, which" cmfilter listen --port "$PORT" --match 1:u8=1
	assert_status 0 stock_client "$VM_ADDR" "$PORT" --data 01 --count 2
	finish first
	finish second
}

test_an_assigned_service_id() {
	start server listen --sid auto --reply auto
	assert_match "$(<server.log)" '^listening job=[0-9]+ sid=(0x1002434d[0-9a-f]{8}) '
	assert_status 0 "${AS_NOBODY[@]}" cmfilter connect "$VM_ADDR" --sid "${BASH_REMATCH[1]}"
	assert_contains "$stdout" 'reply="auto"'
	stop server
	assert_eq "$status" 0
}

test_privileges() {
	start raw listen --sid 0x1234 --reply raw
	assert_status 0 cmfilter connect "$VM_ADDR" --sid 0x1234
	fails 1 CAP_NET_RAW "${AS_NOBODY[@]}" cmfilter connect "$VM_ADDR" --sid 0x1234
	fails 1 CAP_NET_BIND_SERVICE "${AS_NOBODY[@]}" cmfilter listen --port 80
	fails 1 "start with 0x02" cmfilter listen --sid 0x0200000000000001
}

test_datagrams() {
	listener dgram --udp --match 0:u8=1 --count 1
	listener echo --udp --match 0:u8=2
	listener busy --udp --match 0:u8=3 --reject
	reaches dgram --udp --data 0:u8=1
	reaches echo --udp --data 0:u8=2 --message ping
	assert_contains "$stdout" 'echo message="ping"'
	fails 1 "reason 28" cmfilter connect "$VM_ADDR" --port "$PORT" --udp --data 0:u8=3
	assert_contains "$stdout" 'reply="busy"'
	fails 1 "reason 8" cmfilter connect "$VM_ADDR" --port "$PORT" --udp
	finish dgram
	assert has_line dgram.log '^answered id=1$'
}

test_an_unreachable_host() {
	fails 1 "see 'ip route'" cmfilter connect 203.0.113.1 --port "$PORT"
	fails 1 "'rdma link' lists them, such as $VM_DEVICE" \
		cmfilter listen --port "$PORT" --dev "$VM_NETDEV"
}

tap_main
