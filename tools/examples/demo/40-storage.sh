#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Two stock servers behind a guard, and the drain of one: see Documentation/storage.rst.
set -euo pipefail

PORT=4420
trap 'jobs -p | xargs -r kill; wait' EXIT

show() {
	echo "\$ $*"
	"$@"
}

# start SUBCOMMAND REGEX COMMAND...: in the background, until that listing matches; PID is its own
start() {
	local deadline=$((SECONDS + 60))

	echo "\$ ${*:3} &"
	"${@:3}" >/dev/null &
	until [[ $(cmfilter "$1" --port "$PORT" --json 2>&1) =~ ${2/PID/$!} ]]; do
		kill -0 $!
		((SECONDS < deadline))
		vm_sleep 0.1
	done
}

cat <<'END'

== In front of a storage port ==

session_peer knows only librdmacm. Like an NVMe host, its client opens four
connections that must reach one process.

END
start list '"pid":PID,' cmfilter run --port "$PORT" --share -- session_peer "$PORT"
old=$!
start clients '"connections":4' session_peer "$PORT" "$VM_ADDR" "$VM_ADDR" 0
start list '"pid":PID,' cmfilter run --port "$PORT" --share -- session_peer "$PORT"
new=$!
start clients '("connections":4.*){2}' session_peer "$PORT" "$VM_ADDR" "$VM_ADDR2" 0
show cmfilter clients

printf '\n%s\n\n' "That client never leaves. Its server is drained and ended, and it moves whole."
show cmfilter drain --port "$PORT" --pid "$old" --timeout 1s && exit 1
show kill "$old"
until [[ $(cmfilter clients --pid "$new" --json) =~ (\"connections\":4.*){2} ]]; do
	((SECONDS < 120))
	vm_sleep 0.1
done
show cmfilter clients

printf '\n%s\n\n' "A guard's ban comes before every filter."
start list '"guard":' cmfilter guard --port "$PORT" --deny "$VM_ADDR2"
show cmfilter connect "$VM_ADDR" --port "$PORT" --from "$VM_ADDR2" && exit 1
show cmfilter list --port "$PORT"
