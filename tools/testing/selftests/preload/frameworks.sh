#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# "cmfilter run" with programs that are too slow for "make test".
# The argument is the directory that unpack-iscsi prints.

# shellcheck source=tools/testing/selftests/support/run.sh
. "${0%/*}/../support/run.sh"
# shellcheck source=tools/testing/selftests/preload/iser.sh
. "${0%/*}/iser.sh" "$1"
# shellcheck source=tools/testing/selftests/preload/migration.sh
. "${0%/*}/migration.sh"

TAP_WAIT=180
# python3-pyverbs installs rdma-core's tests here.
RDMA_CORE_TESTS=/usr/share/doc/rdma-core/tests

# The holder keeps the service's counters, and rdma_cm's own listeners out.
hold_port() {
	spawn holder cmfilter hold --port "$PORT" "${LIST_OPTIONS[@]}" --match 52:be32=99
	wait_for_line holder.log holding
}

# assert_taken REGEX: how many requests went through the filter
assert_taken() {
	assert_match "$(cmfilter list --port "$PORT" "${LIST_OPTIONS[@]}")" " taken=$1( |"$'\n'")"
}

tcp_listens() {
	[[ $(ss -Hltn "sport = $1") ]]
}

# These two meet over TCP, and only then listen on a port of the kernel's choice.
test_qperf() {
	SERVER_OPTIONS=(--pin)
	hold_port
	serve 1 qperf -lp 19001
	serve 2 qperf -lp 19002
	wait_for tcp_listens 19001
	wait_for tcp_listens 19002
	spawn client1 tagged 1 qperf "$VM_ADDR" -lp 19001 -to 60 -t 2 -cm1 rc_lat
	spawn client2 tagged 2 qperf "$VM_ADDR" -lp 19002 -to 60 -t 2 -cm1 rc_lat
	finish client1
	finish client2
	both_show client 'latency += +[1-9]'
	assert_taken 2
}

test_libfabric() {
	local pingpong=(fi_pingpong -p verbs -e msg -I 3 -S 64 -c)

	SERVER_OPTIONS=(--pin)
	hold_port
	serve 1 "${pingpong[@]}" -B 19011
	serve 2 "${pingpong[@]}" -B 19012
	wait_for tcp_listens 19011
	wait_for tcp_listens 19012
	spawn client1 tagged 1 "${pingpong[@]}" -P 19011 "$VM_ADDR"
	spawn client2 tagged 2 "${pingpong[@]}" -P 19012 "$VM_ADDR"
	finish client1
	finish client2
	both_show client '^64 +3 +=3 '
	assert_taken 2
}

hold_job() {
	spawn anchor cmfilter hold --job 1 --match 0:be16=0
	wait_for_line anchor.log holding
}

assert_job_was_used() {
	assert_match "$(cmfilter list --job 1)" " taken=[1-9]"
}

test_libfabric_in_a_job() {
	local pingpong=(cmfilter run --job 1 -- fi_pingpong -p verbs -e msg -I 3 -S 64 -c)

	hold_job
	spawn server "${pingpong[@]}" -B 19011
	wait_for tcp_listens 19011
	assert_status 0 "${pingpong[@]}" -P 19011 "$VM_ADDR"
	assert_match "$stdout" $'\n64 +3 +=3 '
	finish server
	assert_job_was_used
}

# On rxe either side may fail one of UCX's assertions as it disconnects, also without the
# preload. Each may end in that one way, the client only once its work is done.
UCX_ABORT='Assertion .wait_ctx->cb_id == '

test_ucx_in_a_job() {
	local demo=(env UCX_SOCKADDR_TLS_PRIORITY=rdmacm cmfilter run --job 1 -- io_demo -p "$PORT")

	hold_job
	spawn server "${demo[@]}"
	wait_for_line server.log "started listener"
	run "${demo[@]}" -i 5 -d 64 "$VM_ADDR"
	assert_contains "$stdout" "total:5 "
	assert_contains "$stdout" "Client exit with status 'OK'"
	((status == 0)) || assert_match "$status $stdout$stderr" "^134 .*$UCX_ABORT"
	assert_job_was_used

	kill -KILL "${pid[server]}" || true
	run wait "${pid[server]}"
	((status == 137)) || assert has_line server.log "$UCX_ABORT"
	unset 'pid[server]'
}

rdma_cm_listens() {
	[[ $(rdma resource show cm_id) == *LISTEN* ]]
}

# server_events NAME SERVER... -- CLIENT...: leave them in NAME.events
server_events() {
	local name=$1 server=()

	shift
	while [[ $1 != -- ]]; do
		server+=("$1")
		shift
	done
	if [[ $name == stock ]]; then
		LD_PRELOAD=$CMF_BUILD/selftests/event_log.so spawn "$name" "${server[@]}"
		wait_for rdma_cm_listens
	else
		LD_PRELOAD=$CMF_BUILD/selftests/event_log.so spawn "$name" \
			cmfilter run --port "$PORT" -- "${server[@]}"
		wait_for_listeners "$name"
	fi
	assert "${@:2}"
	finish "$name"
	grep -o 'logged .*' "$name.log" >"$name.events"
}

same_events() {
	server_events stock "$@"
	server_events filtered "$@"
	assert diff stock.events filtered.events
	note "$1: the same $(wc -l <stock.events) events"
}

test_same_events() {
	same_events rping -s -p "$PORT" -- rping -c -p "$PORT" -a "$VM_ADDR" -C 1
	same_events ucmatose -p "$PORT" -m -- ucmatose -p "$PORT" -m -s "$VM_ADDR"
	PORT=7174
	LIST_OPTIONS=(--udp)
	same_events udaddy -- udaddy -s "$VM_ADDR"
}

# rdma_core_results NAME [WRAPPER...]: leave a line for each test in NAME.results
rdma_core_results() {
	PYTHONPATH=$PWD "${@:2}" python3 tests/run_tests.py -v --dev rxe0 -k CMTestCase \
		>"$1.log" 2>&1 || true
	grep -oE '^test_rdmacm_\w+|(^|\.\.\. )(ok$|FAIL$|ERROR$|skipped)' "$1.log" |
		paste - - >"$1.results"
	note "$1: $(grep -c 'ok$' "$1.results") of $(wc -l <"$1.results") passed," \
		"$(grep -c skipped "$1.results") skipped"
}

test_rdma_core() {
	local file

	[[ -d $RDMA_CORE_TESTS ]] || skip "dpkg is set to leave out $RDMA_CORE_TESTS"
	mkdir tests
	for file in "$RDMA_CORE_TESTS"/*.py*; do
		file=${file##*/}
		[[ $file != test_* || $file == test_rdmacm.* ]] || continue
		zcat -f "$RDMA_CORE_TESTS/$file" >"tests/${file%.gz}"
	done
	# They look for the interface under the device's parent, which rxe may not have.
	mkdir -p "net/$VM_NETDEV"
	sed -i "s|/sys/class/infiniband/{}/device/net/|$PWD/net/|" tests/base.py

	rdma_core_results stock
	hold_port
	rdma_core_results filtered cmfilter run --port "$PORT" --
	assert diff stock.results filtered.results
	assert grep -q 'ok$' filtered.results
	assert_taken '[1-9][0-9]*'

	# A job binds the same IP port.
	stop holder
	hold_job
	rdma_core_results job cmfilter run --job 1 --
	assert diff stock.results job.results
	assert_job_was_used
}

test_fio() {
	local fio=(fio --name=test --ioengine=rdma --port="$PORT" --bs=4k --size=16k --thread)

	two_on_one_port "${fio[@]}" --rw=read -- \
		"${fio[@]}" --rw=write --verb=write --hostname="$VM_ADDR"
	both_show client 'WRITE: .*io=16.0KiB'
}

tap_main
