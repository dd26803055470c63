#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# vm: host
# What cmfilter says before it needs the module: help, and wrong usage.
# shellcheck source=tools/testing/selftests/support/cli.sh
. "${0%/*}/../support/cli.sh"

# refused TEXT ARGUMENT...
refused() {
	fails 2 "$1" cmfilter "${@:2}"
	assert_eq "$stdout" ""
}

test_help_and_version() {
	local command overview

	assert_status 0 cmfilter --version
	assert_match "$stdout" '^cmfilter [0-9]+\.[0-9]+\.[0-9]+$'
	assert_status 0 cmfilter --help
	overview=$stdout
	for command in listen connect hold list explain; do
		assert_contains "$overview" "  $command "
		assert_status 0 cmfilter "$command" --help
		assert_contains "$stdout" "Usage: cmfilter $command "
		assert_eq "$(cmfilter help "$command")" "$stdout"
	done
}

test_the_manual_has_every_option() {
	local command option

	for command in listen connect hold list explain; do
		for option in $(cmfilter "$command" --help | grep -o -- '--[a-z]\+'); do
			assert grep -q -- "$option\\b" "$CMF_SRC/Documentation/command.rst"
		done
	done
}

test_output_that_cannot_be_written() {
	fails 1 "cannot write the output" bash -c 'cmfilter --help >/dev/full'
}

test_commands_and_options() {
	refused "unknown command 'lisen'" lisen
	refused "unknown option '--bogus'" listen --bogus
	refused "unknown option '-x'" listen -x
	refused "--port needs a value" listen --port
	refused "takes no value" listen --port 1 --share=yes
	refused "hold takes no --share" hold --port 1 --share
	refused "given with --data" connect 192.0.2.1 --port 1 --match 0:u8=1
	refused "given with --match" listen --port 1 --data 0:u8=1
	refused "--reply is given twice" listen --port 1 --reply a --reply b
	refused "unexpected argument '7471'" listen 7471
	refused "--reply needs a value; if '--reject'" listen --port 1 --reply --reject
	refused "--from would go to 'true'" run --port 1 true --from 192.0.2.1
	refused "--data tags a client" run --port 1 --data 0:u8=1 --addr 192.0.2.1 -- true
	refused "keep one" run --job 1 --mine --owner root -- true
	refused "neither a user" listen --port 1 --owner no-such-user
	refused "carriage return" listen --port 1 --reply $'db\r'
	refused "needs a HOST" connect --port 1
	refused "unexpected argument 'b'" connect 192.0.2.1 b --port 1
}

test_services() {
	refused "listen needs a service" listen
	refused "only one of" listen --port 1 --job 1
	refused "--udp goes with --port" listen --job 1 --udp
	refused "1 to 65535" listen --port 0
	refused "1 to 65535" listen --port 65536
	refused "--port '-1' is not a number" listen --port -1
	refused "0 to 4294967295" listen --job 4294967296
	refused "in hex after 0x" listen --sid 1002434d00000001
	refused "out of range" listen --sid 0x10000000000000000
	refused "port 0" listen --sid 0x1060000
	refused "--sid auto is for listen and hold" connect 192.0.2.1 --sid $'auto\r'
	refused "all services" monitor --sid 0
}

test_fields() {
	refused "--match field '56:u8=1': goes past the 56 bytes" listen --match 56:u8=1 --port 1
	refused "'92:u8=1': goes past the 92 bytes" listen --sid auto --match 92:u8=1
	refused "--data field '0:u8=256'" connect 192.0.2.1 --port 1 --data 0:u8=256
	refused "'3:u8=2': contradicts" hold --port 1 --match 0:be32=1 --match 3:u8=2
	refused "'3:u8=2': contradicts" explain --port 1 --data 0:be32=1 --data 3:u8=2
}

test_addresses() {
	refused "--addr needs --port" listen --job 1 --addr 192.0.2.1
	refused "need --port" explain --job 1 --from 192.0.2.1
	refused "prefix longer" listen --port 1 --from 192.0.2.0/33
	refused "not an IP address" listen --port 1 --addr 192.0.2
	refused "both be IPv4" listen --port 1 --addr 192.0.2.1 --from 2001:db8::/32
	refused "not an RDMA address" listen --port 1 --addr localhost
	refused "is a network" explain --port 1 --addr 192.0.2.0/24
	refused "without a port" connect 192.0.2.1:7471 --port 1
	refused "add its interface" connect fe80::1 --port 1
	refused "both be IPv4" connect 192.0.2.1 --port 1 --from 2001:db8::1
	refused "both be IPv4" connect ::ffff:192.0.2.1 --port 1 --from 2001:db8::1
	refused "not an RDMA address" listen --port 1 --addr ::ffff:127.0.0.1
	refused "below 96" listen --port 1 --from ::ffff:192.0.2.0/24
	refused "does not exist" listen --port 1 --addr fe80::1%4000000
	refused "does not exist" connect fe80::1%4000000 --port 1
	refused "add its interface" connect 2001:db8::1 --port 1 --from fe80::1
}

test_devices() {
	local device

	for device in '' / /1 rxe0/ rxe0/0 rxe0/x rxe0/256 rxe0/1/1 'rxe0 1' "$(printf '%064d' 0)"; do
		refused "is not a device" listen --port 1 --dev "$device"
	done
}

test_localhost_is_not_an_rdma_address() {
	local host

	for host in localhost 127.0.0.1 '[::1]' 0.0.0.0 ::ffff:127.0.0.1 ::ffff:0:0 ' localhost '; do
		fails 1 "'$host' is not an RDMA address" cmfilter connect "$host" --port 1
	done
}

test_times_and_sizes() {
	local time

	for time in '' fast 5x -1s 1e3 inf 1..5s ms '1 2' 1h30; do
		refused "is not a time" hold --port 1 --for "$time"
	done
	refused "give 1ms to the module's deadline, which is 900s" hold --port 1 --for 0
	refused "out of range" connect 192.0.2.1 --port 1 --timeout 1200h
	refused "out of range" listen --port 1 --count 0
	refused "out of range" listen --port 1 --backlog 0
	refused "0 to 255" connect 192.0.2.1 --port 1 --tos 256
	refused "neither a group" hold --port 1 --group no-such-group
	refused "at most 196" listen --port 1 --reply "$(printf '%197s' '')"
	refused "at most 148" listen --port 1 --reject --reply "$(printf '%149s' '')"
	refused "at most 136" listen --port 1 --udp --reply "$(printf '%137s' '')"
	refused "at most 4096" connect 192.0.2.1 --port 1 --message "$(printf '%4097s' '')"
}

test_arguments_are_escaped() {
	refused "'a\\x1b[2J\\x0ab'" $'a\e[2J\nb'
	refused "'0:\\x0a=1'" listen --port 1 --match $'0:\n=1'
}

tap_main
