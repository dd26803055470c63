#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The build and the test runner themselves: they must notice what goes wrong.
# vm: host timeout=600
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

# verdict COMMANDS: set $stdout to the result of a case that consists of them
verdict() {
	run env CMF_CASE= bash -c ". '$CMF_SRC/tools/testing/selftests/support/tap.sh'
		crash() { bash -c 'kill -SEGV \$\$'; }
		test_it() { $1; }
		tap_main" inner
	stdout=${stdout##*$'\n'}
}

test_only_a_plain_no_satisfies_refute() {
	local command

	verdict 'refute false'
	assert_eq "$stdout" 'ok 1 - it'
	for command in true crash no_such_program 'grep x missing' 'has_line missing x'; do
		verdict "refute $command"
		assert_eq "$stdout" 'not ok 1 - it'
	done
}

test_a_crash_in_the_background_fails_the_case() {
	verdict 'spawn server crash; wait_for has_ended server'
	assert_eq "$stdout" 'not ok 1 - it'
}

test_a_c_case_gets_its_teardown_however_it_ends() {
	local support=tools/testing/selftests/support

	cat >cases.c <<-'END'
		#include <signal.h>
		#include <stdio.h>
		#include <unistd.h>
		#include "harness.h"
		void restore_guest(void) {}
		static void tear_down(void) { puts("torn down"); }
		TEST_FIXTURE(NULL, tear_down)
		TEST(passes) {}
		TEST(fails) { ck_abort(); }
		TEST(skips) { test_skip("why"); }
		TEST(crashes) { raise(SIGKILL); }
		TEST_TIMEOUT(hangs, 1) { pause(); }
	END
	# shellcheck disable=SC2046 # several options
	gcc -I"$CMF_SRC/$support" cases.c "$CMF_BUILD/obj/$support/harness.o" $(pkg-config --libs check)
	assert_status 1 env CMF_CASE= ./a.out
	assert_eq "$(grep -v '^#' <<<"$stdout")" "$(echo 1..5 && printf 'torn down\n%s\n' \
		'ok 1 - passes' 'not ok 2 - fails' 'ok 3 - skips # SKIP why' 'not ok 4 - crashes' \
		'not ok 5 - hangs')"
}

# repeats COUNT OPTION...: the run fails with a panic, after this many more boots
repeats() {
	assert_status 1 "$CMF_SRC/tools/testing/vm/run" --no-build --results logs "${@:2}"
	assert_contains "$stderr" 'Kernel panic'
	assert_eq "$(grep -c '^booting again' <<<"$stderr")" "$1"
}

test_a_panic_is_forgiven_only_before_the_module_is_loaded() {
	make -s -C "$CMF_SRC" O="$CMF_BUILD" K=default module
	repeats 2 --append rdinit=/none -- true
	repeats 0 -- bash -c 'echo c >/proc/sysrq-trigger'
}

test_changed_flags_rebuild_what_they_affect() {
	local build=(make --no-print-directory -C "$CMF_SRC" O="$PWD" "$PWD/selftests/helpers/stock_client")

	"${build[@]}"
	assert_status 0 "${build[@]}"
	refute grep -E '^  (CC|LD)' <<<"$stdout"
	assert_status 0 "${build[@]}" stock_client_LIBS=-lm
	assert_match "$stdout" '^  LD '
	assert_status 0 "${build[@]}" CFLAGS_tools/testing/selftests/helpers/stock_client.c=-DCHANGED
	assert_match "$stdout" '^  CC '
}

tap_main
