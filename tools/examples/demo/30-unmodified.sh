#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Two stock servers on one port: see Documentation/sharing.rst.
set -euo pipefail

show() {
	echo "\$ $*"
	"$@"
}

start_server() {
	local deadline=$((SECONDS + 60))

	echo "\$ $* &"
	"$@" >/dev/null &
	until [[ $(cmfilter list --port 7471 --json 2>&1) =~ \"pid\":\ ?$![,}] ]]; do
		kill -0 $!
		((SECONDS < deadline))
		vm_sleep 0.1
	done
}

cat <<'END'

== Two unmodified servers on one port ==

rping and ucmatose are Debian's own binaries. Each listens on port 7471, and
gets the clients that carry its number.

END
start_server cmfilter run --port 7471 --match 52:be32=1 -- rping -s -p 7471
rping=$!
start_server cmfilter run --port 7471 --match 52:be32=2 -- ucmatose -p 7471
ucmatose=$!
show cmfilter list
echo
show cmfilter run --port 7471 --data 52:be32=2 -- ucmatose -p 7471 -s "$VM_ADDR"
wait "$ucmatose"
show cmfilter run --port 7471 --data 52:be32=1 -- rping -c -p 7471 -a "$VM_ADDR" -C 2 -v
# Its status means little: rping closes its channel under its own event thread.
wait "$rping" || true
