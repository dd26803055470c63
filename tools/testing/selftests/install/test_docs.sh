#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# Run the commands that the documents show, each page in one shell from top to bottom.
#
# In a "console" block, "$ " starts a command. The lines below it must be among its
# output, with "..." for any text. It must succeed, unless the first of them reports a
# refusal. The test waits for the lines of a command that ends in " &", and repeats
# "cmfilter list" until they appear, which is how a page waits for a silent server.
# An "sh" block is for the host: only its make targets are checked, to exist.
# vm: timeout=900 make=mpi-examples
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

# blocks LANGUAGE FILE...: print those blocks of Markdown or reST, without their indent
blocks() {
	awk -v language="$1" '
		function indent() { return match($0, /[^ ]/) - 1 }
		FNR == 1 { fenced = nested = 0 }
		fenced && /^ *```/ { fenced = 0; next }
		fenced { print substr($0, margin + 1); next }
		nested && NF && indent() <= outer { nested = 0 }
		nested && NF { if (margin < 0) margin = indent(); print substr($0, margin + 1) }
		$1 == "```" language { fenced = 1; margin = indent() }
		$2 == "code-block::" && $3 == language { nested = 1; outer = indent(); margin = -1 }
	' "${@:2}"
}

# Set $squeezed. Columns adapt to their contents, so any run of spaces counts as one.
squeeze() {
	local words

	read -ra words <<<"$1"
	squeezed=${words[*]}
}

# shows FILE LINE...: does the file have these lines, in this order?
shows() {
	local file=$1 line squeezed pattern

	shift
	while (($#)) && IFS= read -r line; do
		squeeze "$1"
		printf -v pattern %q "$squeezed"
		squeeze "$line"
		# shellcheck disable=SC2053 # a pattern
		[[ $squeezed != ${pattern//.../*} ]] || shift
	done <"$file"
	(($# == 0))
}

# prints COMMAND LINE...
prints() {
	local status=0

	eval "$1" >"$log" 2>&1 || status=$?
	case ${2:-} in
	rejected\ * | miss\ * | cmfilter:\ *) ((status > 0 && status < 126)) || return ;;
	*) ((status == 0)) || return ;;
	esac
	shows "$log" "${@:2}"
}

# check_command COMMAND LINE...
check_command() {
	local log

	printf -v log %s/%02d.log "$tap_case" $((++checked))
	case $1 in
	*' &')
		eval "$1" >"$log" 2>&1
		pid[$1]=$!
		wait_for shows "$log" "${@:2}"
		;;
	'cmfilter list'*) wait_for prints "$@" ;;
	*) assert prints "$@" ;;
	esac
}

check_page() {
	local checked=0 command='' expected=() line lines

	mapfile -t lines < <(blocks console "$CMF_SRC/$1")
	for line in "${lines[@]}" '$ '; do
		if [[ $command == *\\ ]]; then
			command=${command%\\}$line
		elif [[ $line == '$ '* ]]; then
			[[ -z $command ]] || check_command "$command" "${expected[@]}"
			command=${line#'$ '} expected=()
		elif [[ $line ]]; then
			expected+=("$line")
		fi
	done
	((checked)) || fail "$1 shows no command"
	note "$1: $checked commands"
}

test_start() {
	check_page Documentation/start.rst
}

test_troubleshooting() {
	check_page Documentation/troubleshooting.rst
}

test_no_other_page_has_commands() {
	local page

	for page in "$CMF_SRC"/{README.md,Documentation/{,man/}*.rst}; do
		declare -F "test_$(basename "$page" .rst)" >/dev/null ||
			assert_eq "$(blocks console "$page")" ""
	done
}

test_make_targets_exist() {
	local targets target

	targets=$(blocks sh "$CMF_SRC"/{README.md,Documentation/*.rst} | sed 's/#.*//' |
		grep -oE '(^|sudo |&& )make( +[^ &|;]+)+' | tr ' ' '\n' | grep -xE '[a-z][a-z-]*' | sort -u)
	assert_contains "$targets" install
	for target in $targets; do
		[[ $target == @(sudo|make) ]] ||
			assert grep -qE "^$target:" "$CMF_SRC"/{Makefile,tools/{*,*/*,*/*/*}/*.mk}
	done
}

tap_main
