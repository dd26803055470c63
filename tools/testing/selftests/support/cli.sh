# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# tap.sh, and what the tests of the cmfilter command add to it.

# shellcheck source=tools/testing/selftests/support/tap.sh
. "${BASH_SOURCE[0]%/*}/tap.sh"

PORT=7471
# shellcheck disable=SC2034 # for those who source this
AS_NOBODY=(setpriv --reuid 65534 --regid 65534 --clear-groups)

# await_ready NAME: wait for the first line of "listen" or "hold"
await_ready() {
	wait_for_line "$1.log" '^(\{"event":")?(listening|holding)'
}

# start NAME ARGUMENT...: run "cmfilter ARGUMENT..." until requests can arrive
start() {
	spawn "$1" cmfilter "${@:2}"
	await_ready "$1"
}

# listener NAME OPTION...: a listener on $PORT that replies with its name
listener() {
	start "$1" listen --port "$PORT" --reply "$1" "${@:2}"
}

# reaches NAME OPTION...: a request to $PORT is answered by this listener
reaches() {
	assert_status 0 cmfilter connect "$VM_ADDR" --port "$PORT" "${@:2}"
	assert_contains "$stdout" "reply=\"$1\""
}

# fails STATUS TEXT COMMAND...: the error is one line, which contains TEXT
fails() {
	assert_status "$1" "${@:3}"
	assert_match "$stderr" '^cmfilter: [ -~]+$'
	assert_contains "$stderr" "$2"
}

# is_listed TEXT [SUBCOMMAND]: does "cmfilter list", or SUBCOMMAND, show it for $PORT?
is_listed() {
	[[ $(cmfilter "${2:-list}" --port "$PORT" 2>&1) == *"$1"* ]]
}

# assert_json TEXT EXPRESSION: the expression holds for the array of TEXT's lines
assert_json() {
	jq --exit-status --null-input --raw-input "[inputs | fromjson] | $2" <<<"$1" >/dev/null ||
		fail "not true: $2"$'\n'"$1"
}
