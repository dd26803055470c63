#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Three ranks and a catch-all on one port, reached by clients that know nothing
# of the module. Ends with a failure if any request goes astray.
set -euo pipefail

PORT=7471
PATIENCE=60

logs=$(mktemp -d)
declare -A pid
trap 'kill "${pid[@]}" 2>/dev/null; wait; rm -rf "$logs"' EXIT

say() {
	printf '\n'
	printf '%s\n' "$@"
}

wrong() {
	echo "The demonstration failed: $*" >&2
	exit 1
}

# show_log NAME TEXT: wait until this listener has printed TEXT, and show that line
show_log() {
	local deadline=$((SECONDS + PATIENCE)) line

	while ((SECONDS < deadline)); do
		while IFS= read -r line; do
			if [[ $line == *"$2"* ]]; then
				echo "  [$1] $line"
				return
			fi
		done <"$logs/$1"
		vm_sleep 0.1
	done
	wrong "$1 never printed '$2', only: $(<"$logs/$1")"
}

# start NAME OPTION...
start() {
	local command=(cmfilter listen --port "$PORT" "${@:2}" --reply "$1")

	echo "\$ ${command[*]} &"
	: >"$logs/$1"
	"${command[@]}" >>"$logs/$1" 2>&1 &
	pid[$1]=$!
	show_log "$1" listening
}

# expect STATUS TEXT COMMAND...: show the command and its output, and check both
expect() {
	local output status=0

	echo "\$ ${*:3}"
	output=$("${@:3}" 2>&1) || status=$?
	[[ -z $output ]] || echo "  ${output//$'\n'/$'\n'  }"
	((status == $1)) || wrong "status $status, not $1"
	[[ $output == *"$2"* ]] || wrong "the output lacks '$2'"
}

say "== Four processes on one RDMA port ==" "" \
	"rdma_cm gives a port to one listener. Here each of three ranks asks only for" \
	"the requests whose private data is the tag \"job\" and its own number, and a" \
	"fourth process takes the rest." ""
for rank in 0 1 2; do
	start "rank$rank" --match 0:str=job --match "4:be32=$rank"
done
start catch-all

say "This client links only stock librdmacm. Its private data decides who answers," \
	"and its message comes back over a real queue pair." ""
for rank in 2 0 1; do
	expect 0 "reply: rank$rank"$'\n'"echo: ping" \
		stock_client "$VM_ADDR" "$PORT" --data "6a6f62000000000$rank" --message ping
	show_log "rank$rank" request
done

say "Debian's rping sends no private data, so it reaches the catch-all." ""
expect 0 "" rping -c -a "$VM_ADDR" -p "$PORT" -C 3
show_log catch-all request
show_log catch-all established

say "Without the catch-all, a request that matches nothing is rejected as if nobody" \
	"listened. This one means rank 2, but has its bytes in the wrong order." ""
kill "${pid[catch-all]}"
wait "${pid[catch-all]}"
unset 'pid[catch-all]'
expect 1 "rejected: reason 8" stock_client "$VM_ADDR" "$PORT" --data 6a6f620002000000

say "The module remembers what it refused, and explains why." ""
expect 0 no_match cmfilter list --port "$PORT"
expect 1 "other byte order" cmfilter explain --port "$PORT" --data 0:hex=6a6f620002000000
