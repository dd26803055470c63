#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Which programs "cmfilter run" starts, and how.

# shellcheck source=tools/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

RUN=(cmfilter run --port 7471 --)

# assert_refused CAUSE PROGRAM: it would create the file "started"
assert_refused() {
	assert_status 1 "${RUN[@]}" "${@:2}" started
	assert_match "$stderr" "^cmfilter: [^"$'\n'"]*$1[^"$'\n'"]*\$"
	refute test -e started
}

test_command_replaces_cmfilter() {
	# shellcheck disable=SC2016 # for the other shell
	spawn shell "${RUN[@]}" sh -c 'echo "$$ $1 $LD_PRELOAD"; exit 7' sh --help
	finish shell 7
	assert_match "$(<shell.log)" "^${pid[shell]} --help /.*/libcmfilter-preload.so\$"
}

test_other_preloads_stay() {
	LD_PRELOAD=libm.so.6 assert_status 0 "${RUN[@]}" printenv LD_PRELOAD
	assert_match "$stdout" '^libm.so.6:/.*preload.so$'
}

# A program may bring its own rdma-core, which must not find ours loaded already.
test_preload_brings_no_other_library() {
	local libraries=(grep -oE '/[^ ]*\.so[^ ]*' /proc/self/maps)

	# Built for glibc before 2.34, it needs two more parts of that.
	assert_eq "$("${RUN[@]}" "${libraries[@]}" |
		grep -vE '/lib(cmfilter-preload|dl|pthread).so' | sort -u)" \
		"$("${libraries[@]}" | sort -u)"
}

test_ordinary_files_are_untouched() {
	assert "${RUN[@]}" sh -c 'umask 27; echo text >file'
	assert_eq "$(<file) $(stat -c %a file)" "text 640"
}

test_static_program_is_refused() {
	assert_refused "statically linked" busybox touch
	printf '#! /bin/busybox sh\n: >started\n' >script
	chmod +x script
	assert_refused "/bin/busybox is statically linked" ./script
}

test_privileged_programs_are_refused() {
	cp /usr/bin/touch copy
	chmod u+s copy
	assert_refused setuid ./copy
	chmod u-s,g+s copy
	assert_refused setgid ./copy
	chmod g-s copy
	setcap cap_net_bind_service=p copy
	assert_refused "file capabilities" ./copy
	setcap -r copy
	assert "${RUN[@]}" ./copy started
	assert test -e started
}

test_other_architecture_is_refused() {
	printf '\177ELF\1\1\1' >elf32
	chmod +x elf32
	assert_refused "another architecture" ./elf32
}

test_missing_and_unusable_commands() {
	assert_status 127 "${RUN[@]}" no-such-program
	assert_contains "$stderr" "cannot run 'no-such-program'"
	assert_status 126 "${RUN[@]}" /etc/passwd
	assert_status 2 "${RUN[@]}"
	assert_status 2 cmfilter run -- true
	assert_status 2 cmfilter run --port 7471 --data 53:be32=1 -- true
}

test_damaged_setting_stops_the_program() {
	assert_status 1 "${RUN[@]}" env CMFILTER_RUN_7471=0123 touch started
	assert_contains "$stderr" "bad CMFILTER_RUN_"
	assert_status 1 "${RUN[@]}" env CMFILTER_RUN_7471=99:0123 touch started
	assert_contains "$stderr" "a newer 'cmfilter run' set CMFILTER_RUN_7471;"
	refute test -e started
}

test_moved_installation_finds_its_preload() {
	mkdir bin lib
	cp "$CMF_BUILD/bin/cmfilter" bin
	cp -a "$CMF_BUILD"/lib/libcmfilter.so* lib
	assert_status 1 bin/cmfilter run --port 7471 -- true
	assert_contains "$stderr" "cannot read $PWD/lib/libcmfilter-preload.so"
	cp "$CMF_BUILD/lib/libcmfilter-preload.so" lib
	assert_status 0 bin/cmfilter run --port 7471 -- printenv LD_PRELOAD
	assert_eq "$stdout" "$PWD/lib/libcmfilter-preload.so"
}

tap_main
