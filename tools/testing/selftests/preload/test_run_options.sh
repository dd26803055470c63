#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What the options of "cmfilter run" do to a stock server and a stock client.

# shellcheck source=tools/testing/selftests/support/run.sh
. "${0%/*}/../support/run.sh"

SERVER=(rdma_server -p "$PORT")
CLIENT=(rdma_client -s "$VM_ADDR" -p "$PORT")

# Start a listener that prints what each request carries.
start_printer() {
	spawn "$1" cmfilter listen --port "$2" --reject
	wait_for_line "$1.log" listening
}

# assert_refused ERROR CAUSE OPTION...: the listen fails, with one line from us
assert_refused() {
	run cmfilter run --port "$PORT" "${@:3}"
	((status == 255)) || fail "status $status: $stdout"
	assert_match "$stderr" "^cmfilter: [^"$'\n'"]*$2[^"$'\n'"]*"$'\n'"rdma_[a-z_]+: $1\$"
}

test_source_addresses_choose_the_server() {
	start first --from "$VM_ADDR" -- rping -s -p "$PORT"
	start second --from "$VM_ADDR2/32" -- rping -s -p "$PORT"
	assert rping -c -p "$PORT" -a "$VM_ADDR" -I "$VM_ADDR2" -C 1
	wait_for has_ended second
	refute has_ended first
}

test_other_tags_are_rejected() {
	serve 1 "${SERVER[@]}"
	wait_for_listeners server1
	refute "${CLIENT[@]}"
	refute tagged 2 "${CLIENT[@]}"
	assert tagged 1 "${CLIENT[@]}"
}

test_other_transports_are_rejected() {
	start server -- "${SERVER[@]}"
	assert_status 0 uc_request "$VM_ADDR" "$PORT"
	assert "${CLIENT[@]}"
}

test_sharing_servers_take_turns() {
	start first --share -- rping -s -p "$PORT"
	start second --share -- rping -s -p "$PORT"
	assert rping -c -p "$PORT" -a "$VM_ADDR" -C 1
	wait_for one_has_ended
	assert rping -c -p "$PORT" -a "$VM_ADDR" -C 1
	wait_for has_ended first
	wait_for has_ended second
}

one_has_ended() {
	has_ended first || has_ended second
}

is_parked() {
	[[ $(cmfilter list --port "$PORT" --json) =~ \"waiting\":\ ?1 ]]
}

test_holder_keeps_a_request_for_a_late_server() {
	spawn holder cmfilter hold --port "$PORT" --match 52:be32=1 --for 10m
	wait_for_line holder.log holding
	spawn client tagged 1 "${CLIENT[@]}"
	wait_for is_parked
	serve 1 "${SERVER[@]}"
	finish client
}

test_backlog_is_the_programs_unless_given() {
	start own --match 0:u8=1 -- rping -s -p "$PORT"
	start given --match 0:u8=2 --backlog 77 -- rping -s -p "$PORT"
	assert_status 0 cmfilter list --port "$PORT" --json
	assert_match "$stdout" '"backlog": ?3[,}].*"backlog": ?77[,}]'
}

test_tag_joins_the_programs_data_on_that_port_only() {
	start_printer tagged "$PORT"
	start_printer other 7472
	refute cmfilter run --port "$PORT" --data 2:str=c --data 0:u8=0x61 -- \
		cm_trace send_ab "$VM_ADDR" "$PORT"
	wait_for_line tagged.log 'request.*"abc"'
	refute cmfilter run --port "$PORT" --data 2:str=c -- cm_trace send_ab "$VM_ADDR" 7472
	wait_for_line other.log 'request.*"ab"'
}

test_tag_never_overwrites_the_programs_data() {
	assert_status 1 cmfilter run --port "$PORT" --data 1:u8=7 -- \
		cm_trace send_ab "$VM_ADDR" "$PORT"
	assert_contains "$stderr" "--data would overwrite byte 1"
	assert_match "$stderr" "rdma_connect.*Invalid argument"
}

test_nested_runs_add_a_port() {
	start server --match 52:be32=1 -- cmfilter run --port 7472 -- "${SERVER[@]}"
	assert cmfilter run --port 7472 --data 52:be32=2 -- \
		cmfilter run --port "$PORT" --data 52:be32=1 -- "${CLIENT[@]}"
}

test_nested_runs_of_one_port_combine() {
	start server --from "$VM_ADDR2" --backlog 7 -- \
		cmfilter run --port "$PORT" --match 48:be64=0x100000002 -- rping -s -p "$PORT"
	assert_match "$(cmfilter)" " 7 .* --from $VM_ADDR2"
	set -- cmfilter run --port "$PORT" --data 48:be32=1 -- \
		cmfilter run --port "$PORT" --data 52:be32=2 -- rping -c -p "$PORT" -a "$VM_ADDR" -C 1
	refute "$@" -I "$VM_ADDR"
	assert "$@" -I "$VM_ADDR2"
}

test_nested_runs_that_contradict_are_refused() {
	local outer inner

	# shellcheck disable=SC2086 # several words
	while IFS='|' read -r outer inner; do
		assert_status 1 cmfilter run $outer -- cmfilter run $inner -- true
		assert_contains "$stderr" "contradicts the 'cmfilter run'"
	done <<-END
		--port 1 --match 0:u8=1|--port 1 --match 0:u8=2
		--port 1 --data 0:u8=1|--port 1 --data 0:u8=2
		--port 1 --from 10.9.0.0/16|--port 1 --from ::/0
		--port 1 --backlog 1|--port 1 --backlog 2
		--port 1 --pin|--port 2 --pin
		--port 1 --owner 0|--port 1 --owner 2
		--job 1 --mine|--job 1 --owner 2
		--job 1 --wait 0|--job 1 --wait 1
		--job 1|--job 2
	END
}

test_nested_runs_of_one_job_combine() {
	spawn stock "${SERVER[@]}"
	wait_for stock_listens
	assert cmfilter run --job 1 --host-port "$PORT" -- \
		cmfilter run --job 1 --host-port 1 --wait 0 -- "${CLIENT[@]}"
}

# assert_unfiltered TEXT SCENARIO PORT: one line says that its listens miss the filter
assert_unfiltered() {
	assert_status 0 cmfilter run --port "$PORT" -- cm_trace "$2" "$VM_ADDR" "$3"
	assert_match "$stderr" "^cmfilter: the program listens unfiltered[ -~]*$1[ -~]*\$"
}

test_unfiltered_listen_is_told_once() {
	assert_unfiltered "port 7600, which --port does not name" listen_twice 7600
	assert_unfiltered "--pin" listen_twice 0
	assert_unfiltered "--pin" unbound_listen 0
	assert_unfiltered "port spaces" listen_in_ib_space "$PORT"
	assert_unfiltered "AF_IB" listen_native 7600
}

test_refused_filters_fail_the_listen() {
	start owner --match 0:u8=1 -- "${SERVER[@]}"
	assert_refused "Address already in use" "process ${pid[owner]} .rdma_server.*--share" \
		--match 0:u8=1 -- "${SERVER[@]}"
	assert_refused "Address already in use" "process ${pid[owner]} .*overlaps" \
		--match 1:u8=1 -- "${SERVER[@]}"
	assert_refused "Cannot assign requested address" "--addr or --from rules out" \
		--addr "$VM_ADDR2" -- "${SERVER[@]}" -s "$VM_ADDR"
	assert_refused "Invalid argument" "--data tags a client" --data 0:u8=2 -- "${SERVER[@]}"
	assert_refused "Address already in use" "does not admit you" \
		--match 0:u8=2 -- setpriv --reuid 1000 "${SERVER[@]}"
}

stock_listens() {
	[[ $(rdma resource show cm_id) == *LISTEN* ]]
}

test_port_of_a_stock_server_is_refused() {
	spawn stock "${SERVER[@]}"
	wait_for stock_listens
	assert_refused "Cannot assign requested address" "outside the filter" -- "${SERVER[@]}"
}

test_native_address_is_refused() {
	assert_status 1 cmfilter run --port "$PORT" -- cm_trace listen_native :: "$PORT"
	assert_contains "$stderr" "a filter needs an IP address"
}

teardown() {
	[[ -e /sys/module/ib_cm_filter ]] || modprobe ib_cm_filter
}

test_only_servers_need_the_module() {
	rmmod ib_cm_filter
	assert_refused "No such device" "not loaded" -- "${SERVER[@]}"
	spawn stock "${SERVER[@]}"
	wait_for stock_listens
	assert tagged 1 "${CLIENT[@]}"
}

tap_main
