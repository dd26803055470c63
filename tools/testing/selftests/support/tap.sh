# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Tests in bash. Source this, define a function test_NAME for each case, and
# end with "tap_main". CMF_CASE selects cases by a shell pattern.
#
# A case runs in a subshell under "set -eu", in an empty directory, between the
# functions "setup" and "teardown" if they exist. Its output is shown if it
# fails. Starting a program is slow under emulation, so these use builtins.

: "${TAP_WAIT:=60}"
TAP_SKIPPED=77

fail() {
	local frame=1

	while [[ ${BASH_SOURCE[frame]} == "${BASH_SOURCE[0]}" ]]; do
		frame=$((frame + 1))
	done
	echo "${BASH_SOURCE[frame]##*/}:${BASH_LINENO[frame - 1]}: $*" >&2
	exit 1
}

skip() {
	echo "$*" >"$tap_case.skip"
	exit "$TAP_SKIPPED"
}

# note TEXT: shown even if the case passes
note() {
	echo "# note: $*" >&"$tap_output"
}

# assert COMMAND...
assert() {
	"$@" || fail "failed: $*"
}

# refute COMMAND...: use this, since "set -e" ignores "! COMMAND". It must say no with
# status 1, or with 255 as rdma-core's programs do. A crash or grep's 2 is no answer.
refute() {
	local tap_status=0

	"$@" || tap_status=$?
	((tap_status == 1 || tap_status == 255)) || fail "status $tap_status, expected 1: $*"
}

# assert_eq ACTUAL EXPECTED
assert_eq() {
	[[ $1 == "$2" ]] || fail "got '$1', expected '$2'"
}

# assert_contains TEXT PART
assert_contains() {
	[[ $1 == *"$2"* ]] || fail "'$2' is not in '$1'"
}

# assert_match TEXT REGEX
assert_match() {
	[[ $1 =~ $2 ]] || fail "'$1' does not match /$2/"
}

# run COMMAND...: set $status, $stdout and $stderr, and never fail
run() {
	status=0
	"$@" >"$tap_case.stdout" 2>"$tap_case.stderr" || status=$?
	stdout=$(<"$tap_case.stdout")
	stderr=$(<"$tap_case.stderr")
}

# assert_status STATUS COMMAND...: like run, but the status must be this one
assert_status() {
	run "${@:2}"
	((status == $1)) || fail "status $status, expected $1: ${*:2}"$'\n'"$stdout"$'\n'"$stderr"
}

tap_pause() {
	# In a subshell: bash 5.2's "read -t" can leave SIGCHLD blocked on a slow machine.
	(read -r -t "${1:-0.05}" <>"$tap_directory/silence") || true
}

# wait_for COMMAND...: until it succeeds, for up to $TAP_WAIT seconds
wait_for() {
	local tap_began=$SECONDS tap_interval=0.05

	until "$@"; do
		((SECONDS - tap_began < TAP_WAIT)) || fail "not true after ${TAP_WAIT}s: $*"
		# Asking this often keeps half a processor busy under KASAN.
		((SECONDS - tap_began < 20)) || tap_interval=1
		tap_pause "$tap_interval"
	done
}

# has_line FILE REGEX [COUNT]: do at least COUNT lines, or one, match?
has_line() {
	local line missing=${3:-1}

	[[ -e $1 ]] || return 2
	while IFS= read -r line; do
		[[ $line =~ $2 ]] && ((--missing == 0)) && return 0
	done <"$1"
	return 1
}

# wait_for_line FILE REGEX [COUNT]
wait_for_line() {
	wait_for has_line "$@"
}

# spawn NAME COMMAND...
# Start COMMAND in the background, with its output in NAME.log and its process
# ID in $! and ${pid[NAME]}. It is killed when the case ends, and must not crash.
spawn() {
	: >"$1.log"
	"${@:2}" >>"$1.log" 2>&1 </dev/null {tap_output}>&- &
	pid[$1]=$!
}

has_ended() {
	! kill -0 "${pid[$1]}" 2>/dev/null
}

# finish NAME [STATUS]: wait for it to end, with this status or 0
finish() {
	local actual=0

	wait_for has_ended "$1"
	wait "${pid[$1]}" || actual=$?
	((actual == ${2:-0})) || fail "$1 ended with status $actual, expected ${2:-0}"
}

# stop NAME [SIGNAL]: send SIGNAL or TERM, wait for the end, and set $status
stop() {
	kill -s "${2:-TERM}" "${pid[$1]}"
	wait_for has_ended "$1"
	status=0
	wait "${pid[$1]}" || status=$?
}

tap_end_case() {
	local outcome=$?

	set +e
	trap - ERR
	if declare -F teardown >/dev/null; then
		teardown || outcome=1
	fi
	for tap_job in $(jobs -p); do
		kill -KILL "$tap_job"
		wait "$tap_job"
	done 2>/dev/null
	for tap_job in "${!pid[@]}"; do
		wait "${pid[$tap_job]}" 2>/dev/null
		# SIGILL to SIGFPE, and SIGSEGV
		if [[ $? == 13[2-69] ]]; then
			echo "$tap_job crashed" >&2
			outcome=1
		fi
	done
	exit "$outcome"
}

tap_start_case() {
	declare -gA pid=()
	set +m -eEu -o pipefail
	cd "$tap_case"
	trap 'echo "${BASH_SOURCE[0]##*/}:$LINENO: status $?: $BASH_COMMAND" >&2' ERR
	trap tap_end_case EXIT
	if declare -F setup >/dev/null; then
		setup
	fi
	"test_$1"
}

# Run a case in a process group of its own, so that nothing outlives it.
tap_run_case() {
	local leader outcome deadline

	set -m
	tap_start_case "$1" >"$tap_case.output" 2>&1 </dev/null &
	leader=$!
	set +m
	trap 'kill -KILL -- "-$leader"; exit 1' INT TERM
	wait "$leader"
	outcome=$?
	deadline=$((SECONDS + 5))
	while kill -KILL -- "-$leader" 2>/dev/null && ((SECONDS < deadline)); do
		tap_pause
	done
	return "$outcome"
}

tap_show_failure() {
	local file lines

	for file in "$tap_case"/*.log "$tap_case.output"; do
		[[ -s $file ]] || continue
		mapfile -t lines <"$file"
		((${#lines[@]} <= 40)) || lines=(... "${lines[@]: -40}")
		[[ $file == *.log ]] && lines=("${lines[@]/#/${file##*/}: }")
		printf '# %s\n' "${lines[@]}"
	done
}

# Print the selected cases in the order of their definitions.
tap_list_cases() {
	local function line by_line=()

	shopt -s extdebug
	for function in $(compgen -A function test_); do
		# shellcheck disable=SC2053 # a pattern
		[[ ${function#test_} == ${CMF_CASE:-*} ]] || continue
		read -r _ line _ <<<"$(declare -F "$function")"
		by_line[line]+=" ${function#test_}"
	done
	echo "${by_line[@]}"
}

tap_main() {
	local tap_cases tap_name tap_number=0 tap_failed=0 tap_outcome
	local tap_scope=${VM_SCOPE:-${0##*/}}

	set +e
	read -ra tap_cases <<<"$(tap_list_cases)"
	echo "1..${#tap_cases[@]}"
	((${#tap_cases[@]})) || exit 1

	tap_directory=$(mktemp -d) || exit
	trap 'rm -rf "$tap_directory"' EXIT
	chmod 755 "$tap_directory"
	mkfifo "$tap_directory/silence"
	mkdir -m 1777 "${tap_cases[@]/#/$tap_directory/}"
	exec {tap_output}>&1

	for tap_name in "${tap_cases[@]}"; do
		tap_number=$((tap_number + 1))
		tap_case=$tap_directory/$tap_name
		export VM_SCOPE=$tap_scope.$tap_name
		tap_run_case "$tap_name"
		tap_outcome=$?
		# A pair starts each case together, and a failure releases the peer.
		[[ -z ${VM_PEER_ADDR:-} ]] || vm_barrier ended

		if ((tap_outcome == 0)); then
			echo "ok $tap_number - $tap_name"
		elif ((tap_outcome == TAP_SKIPPED)) && [[ -e $tap_case.skip ]]; then
			echo "ok $tap_number - $tap_name # SKIP $(<"$tap_case.skip")"
		else
			tap_show_failure
			echo "not ok $tap_number - $tap_name"
			tap_failed=1
		fi
	done
	exit "$tap_failed"
}
