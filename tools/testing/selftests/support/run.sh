# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# For the tests of "cmfilter run". A tag is a number in the last four bytes.

# shellcheck source=tools/testing/selftests/support/tap.sh
. "${BASH_SOURCE[0]%/*}/tap.sh"

PORT=7471
# More options for "cmfilter run" in serve and same_trace, and for "cmfilter list".
SERVER_OPTIONS=()
LIST_OPTIONS=()
# In the same_trace functions, what takes the place of --port
RUN_OPTIONS=()

# serve TAG COMMAND...: start a server for that tag, named serverTAG
serve() {
	spawn "server$1" cmfilter run --port "$PORT" --match "52:be32=$1" "${SERVER_OPTIONS[@]}" \
		-- "${@:2}"
}

# tagged TAG COMMAND...: run a client with that tag
tagged() {
	cmfilter run --port "$PORT" --data "52:be32=$1" -- "${@:2}"
}

is_listening() {
	local listing

	listing=$(cmfilter list --port "$PORT" "${LIST_OPTIONS[@]}" --json 2>&1) || true
	[[ $listing =~ \"pid\":\ ?${pid[$1]}[,}] ]] && return
	! has_ended "$1" || fail "$1 ended without listening"
	return 1
}

# wait_for_listeners NAME...
wait_for_listeners() {
	local name

	for name; do
		wait_for is_listening "$name"
	done
}

# start NAME OPTION... -- COMMAND...
start() {
	spawn "$1" cmfilter run --port "$PORT" "${@:2}"
	wait_for_listeners "$1"
}

# has_taken NAME COUNT: has this listener got that many requests?
has_taken() {
	[[ $(cmfilter list --port "$PORT" "${LIST_OPTIONS[@]}" --json) =~ \
		\"pid\":\ ?${pid[$1]},[^}]*\"taken\":\ ?$2[,}] ]]
}

# two_on_one_port SERVER... -- CLIENT...
# Start two servers, then a client for each. The first client must not reach the
# other's server. Their output is in serverN.log and clientN.log.
two_on_one_port() {
	local server=()

	while [[ $1 != -- ]]; do
		server+=("$1")
		shift
	done
	serve 1 "${server[@]}"
	serve 2 "${server[@]}"
	wait_for_listeners server1 server2

	spawn client2 tagged 2 "${@:2}"
	finish client2
	assert has_taken server1 0
	spawn client1 tagged 1 "${@:2}"
	finish client1
}

# Not for a server that waits for its last send to complete, as rdma_server does, with
# stock rdma_cm too: the client may be gone before it has acknowledged that, and rxe
# retries forever. That its client ends well shows that the data moved both ways.
finish_servers() {
	finish server1
	finish server2
}

# both_show ROLE REGEX: the logs of both servers or both clients have such a line
both_show() {
	assert has_line "${1}1.log" "$2"
	assert has_line "${1}2.log" "$2"
}

# same_trace SCENARIO [ADDRESS]
# cm_trace must print the same with and without "cmfilter run". The holder makes
# a real rdma_cm listen on the port fail, so the second run cannot bypass the filter.
# A job that bypasses its service says so itself.
# Lines from the preload count too, unless they match $EXPECTED_WARNING. Sets $stock.
same_trace() {
	local play=(cm_trace "$1" "${2:-$VM_ADDR}" "$PORT") filtered
	local guard=(cmfilter hold --port "$PORT" "${LIST_OPTIONS[@]}" --match 0:str=nobody --)

	[[ ${RUN_OPTIONS[*]} != *--job* ]] || guard=()
	stock=$("${play[@]}" 2>&1) || fail "without the preload:"$'\n'"$stock"
	filtered=$("${guard[@]}" cmfilter run "${RUN_OPTIONS[@]:---port=$PORT}" "${SERVER_OPTIONS[@]}" \
		-- "${play[@]}" 2>&1) || fail "with the preload:"$'\n'"$filtered"
	assert_traces_equal "$stock" "${filtered#holding*$'\n'}"
}

uses_the_module() {
	local fd

	for fd in "/proc/${pid[$1]}"/fd/*; do
		[[ ! $fd -ef /dev/infiniband/cm_filter ]] || return 0
	done
	return 1
}

# same_trace_across CHANGE SCENARIO [ADDRESS]
# Likewise, with a call of CHANGE when the scenario is "waiting". It gets the run's name.
same_trace_across() {
	local wrapper=() name

	for name in stock filtered; do
		spawn "$name" "${wrapper[@]}" cm_trace "$2" "${3:-$VM_ADDR}" "$PORT"
		wait_for_line "$name.log" ^waiting
		[[ $name == stock ]] || assert uses_the_module "$name"
		"$1" "$name"
		finish "$name"
		wrapper=(cmfilter run "${RUN_OPTIONS[@]:---port=$PORT}" --)
	done
	[[ ! -v EXPECTED_WARNING ]] || wait_for_line filtered.log "$EXPECTED_WARNING"
	assert_traces_equal "$(<stock.log)" "$(<filtered.log)"
}

# With RDMA built in, ib_uverbs waits for a program on rxe before rdma_cm tells it of a removal.
needs_rdma_cm_to_report_removals() {
	[[ -e /sys/module/ib_uverbs/initstate || $VM_FABRIC == ib ]] ||
		skip "stock rdma_cm would hang"
}

# goes_on_at_the_limit SIDE REFUSAL: that side of a connection has no descriptor left
goes_on_at_the_limit() {
	# A sanitizer's search for leaks would spin without one.
	local -x LSAN_OPTIONS=detect_leaks=0

	LIMITED=$1 assert_status 0 cmfilter run "${RUN_OPTIONS[@]:---port=$PORT}" -- \
		cm_trace hard_limit "$VM_ADDR" "$PORT"
	assert_eq "$(grep ^refused <<<"$stdout")" "refused: $2"$'\n'"refused: $2"
	assert_match "$stderr" "^cmfilter: no descriptor is left[ -~]*ulimit -Hn'\$"
}

assert_traces_equal() {
	local ours=$2$'\n'

	if [[ -v EXPECTED_WARNING ]]; then
		[[ $ours =~ cmfilter:\ [^$'\n']*${EXPECTED_WARNING}[^$'\n']*$'\n' ]] ||
			fail "no warning '$EXPECTED_WARNING' in:"$'\n'"$ours"
		ours=${ours/"${BASH_REMATCH[0]}"/}
	fi
	assert_match "$1" $'\ndone$'
	[[ $1$'\n' == "$ours" ]] ||
		fail "the traces differ:"$'\n'"$(diff <(echo "$1") <(echo -n "$ours"))"
}
