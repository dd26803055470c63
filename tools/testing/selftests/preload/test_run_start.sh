#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Which programs "cmfilter run" starts, and how.

# shellcheck source=tools/testing/selftests/support/tap.sh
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

test_wrappers_that_lose_the_preload_are_refused() {
	assert_refused "'sudo' would lose" sudo touch
	assert_refused "'env -i' would lose" timeout -s KILL 60 nice -n 1 env -vi touch
	assert_refused "'env -u LD_PRELOAD'" env --unset=LD_PRELOAD touch
	assert_refused "'env -u CMFILTER_RUN_7471'" env -S 'A=b env -u CMFILTER_RUN_7471' touch
	assert_refused "'LD_PRELOAD=libm.so.6'" sh -ec 'LD_PRELOAD=libm.so.6 touch started'
	assert_refused "'doas'" bash -c 'exec doas touch started'
	assert_refused "'setpriv --reset-env'" setpriv --reuid sync --reset-env touch
	assert_refused "'sudo'" bash -euo pipefail -c -- 'cd /tmp && A="b c" sudo touch >log 2>&1'
	assert_refused "'sudo'" flock lock -c 'sudo touch started'
	assert_refused "'srun --export=NONE'" timeout 60 env srun --export=NONE touch
	assert_refused "'srun --export=INSTALL_DIR'" srun --export=INSTALL_DIR touch
	assert_refused "'srun --export'" srun --export CMFILTER_RUN_7471 touch
	assert_refused "-genvnone'" mpiexec.hydra -genvnone touch
	assert_refused "statically linked" env -C /bin ./busybox touch
	assert_refused "statically linked" nohup env A=b busybox touch
	printf '#!/usr/bin/env -S busybox sh\n: >started\n' >script
	chmod +x script
	assert_refused "statically linked" ./script

	assert "${RUN[@]}" timeout 60 env -u HOME A=sudo sh -c 'echo sudo env -i' >/dev/null
	assert "${RUN[@]}" sh -c 'A="a su b" true'
	assert "${RUN[@]}" sh -c 'busybox true; true'
	cp /bin/true srun
	assert "${RUN[@]}" ./srun --export=LD_PRELOAD,CMFILTER_RUN_7471 true --export=csv
	assert_eq "$("${RUN[@]}" env -C .. pwd -P)" "$(cd .. && pwd -P)"
}

test_interpreter_that_is_no_program() {
	mkfifo -m 755 fifo
	printf '#!%s\n' "$PWD/fifo" >piped
	printf '#!/bin/sh\r\n' >windows
	chmod +x piped windows
	assert_status 126 timeout "$TAP_WAIT" "${RUN[@]}" ./piped
	assert_status 127 "${RUN[@]}" ./windows
	assert_contains "$stderr" "'/bin/sh\\x0d'"
}

test_open_mpi_passes_the_settings_to_other_hosts() {
	local show=(-n 1 printenv A LD_PRELOAD CMFILTER_RUN_7471)

	# shellcheck disable=SC2016 # for that script
	printf '#!/bin/sh\nshift\nexec env -i PATH="$PATH" sh -c "$*"\n' >remote
	chmod +x remote
	assert_status 0 "${RUN[@]}" timeout "$TAP_WAIT" mpirun.openmpi --allow-run-as-root \
		--mca plm_rsh_agent "$PWD/remote" --mca mca_base_env_list A=b --host elsewhere:2 \
		"${show[@]}" : "${show[@]}"
	# The two programs' lines may alternate.
	assert_match "$(LC_ALL=C sort <<<"$stdout")" \
		$'^(/[^\n]*preload.so\n){2}([0-9]+:[0-9a-f]+\n){2}b\nb$'

	cp /bin/echo N=2
	assert_status 0 "${RUN[@]}" timeout "$TAP_WAIT" mpirun.openmpi --allow-run-as-root N=2 found
	assert_contains "$stdout" found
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
	local preload=LD_PRELOAD=$CMF_BUILD/lib/libcmfilter-preload.so

	assert_status 1 env "$preload" CMFILTER_RUN_7471=0123 touch started
	assert_contains "$stderr" "bad CMFILTER_RUN_"
	assert_status 1 env "$preload" CMFILTER_RUN_7471=2:0123 touch started
	assert_contains "$stderr" "another version of 'cmfilter run' set CMFILTER_RUN_7471;"
	CMFILTER_RUN_7471=2:0123 assert_refused "another version" touch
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
