# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# cli.sh, and what tests on the virtual subnet add to it. They end with "subnet_main".

# shellcheck source=tools/testing/selftests/support/cli.sh
. "${BASH_SOURCE[0]%/*}/cli.sh"

CONTROLS=/sys/kernel/debug/ib_subnet

# control FILE [VALUE]: set one of the subnet's controls, or print it
control() {
	if (($# == 2)); then
		echo "$2" >"$CONTROLS/$1"
	else
		echo "$(<"$CONTROLS/$1")"
	fi
}

# on HOST COMMAND...: host "a" is the initial namespace
on() {
	if [[ $1 == a ]]; then
		"${@:2}"
	else
		ip netns exec "$@"
	fi
}

# spawn_on HOST NAME COMMAND...: with no shell between, so that signals reach the command
spawn_on() {
	if [[ $1 == a ]]; then
		spawn "${@:2}"
	else
		spawn "$2" ip netns exec "$1" "${@:3}"
	fi
}

# start_on HOST NAME ARGUMENT...: like "start"
start_on() {
	spawn_on "$1" "$2" cmfilter "${@:3}"
	await_ready "$2"
}

has_stock_listener() {
	[[ $(on "$1" rdma resource show cm_id) == *LISTEN*:$2* ]]
}

# rping_server HOST ADDRESS PORT: for any number of clients
rping_server() {
	spawn_on "$1" "rping$3" rping -s -P -a "$2" -p "$3"
	wait_for has_stock_listener "$1" "$3"
}

# rping_client HOST ADDRESS PORT [OPTION]...: it checks the data that comes back
rping_client() {
	on "$1" timeout 60 rping -c -a "$2" -p "$3" -C 2 -V "${@:4}"
}

# answers NAME HOST ADDRESS OPTION...: from that host, data gets to this listener and back
answers() {
	assert_status 0 on "$2" cmfilter connect "${@:3}" --message hello
	assert_contains "$stdout" "reply=\"$1\""
	assert_contains "$stdout" 'echo message="hello"'
}

# is_rejected HOST ADDRESS OPTION...: as if nobody listened
is_rejected() {
	assert_status 1 on "$1" cmfilter connect "${@:2}"
	assert_contains "$stdout" "rejected reason=8"
}

# stock_is_rejected HOST ADDRESS PORT
stock_is_rejected() {
	run rping_client "$@"
	assert_contains "$stderr" "RDMA_CM_EVENT_REJECTED, error 8"
}

# Host b has the address .2 or ::2 in each network that it is in, and so on.
add_host_b() {
	subnet host b 192.0.2.2/24 2001:db8::2/64
}

add_host_c() {
	subnet host c 192.0.2.3/24 2001:db8::3/64
}

# subnet_main [FUNCTION]...: arrange the subnet with these, run the cases, and clear it
subnet_main() {
	local step

	(
		set -e
		for step; do
			"$step"
		done
		tap_main
	)
	status=$?
	subnet clear && vm_device_add && exit "$status"
}
