# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Completion for cmfilter. Commands and options are read from its own help.

_cmfilter_offer() {
	mapfile -t COMPREPLY < <(compgen -W "$*" -- "$cur")
}

_cmfilter_options() {
	"${words[0]}" "$@" --help 2>/dev/null | grep -E '^(Usage:|  )' | grep -vE '^ +cmfilter ' |
		grep -oE -- '--[a-z]+(-[a-z]+)?' | sort -u
}

_cmfilter_commands() {
	"${words[0]}" --help | sed -n '/^Example/q; s/^  \([a-z][a-z]*\)  .*/\1/p'
}

# Ports are offered only once a slash asks for them.
_cmfilter_devices() {
	local port device

	for port in $(compgen -G '/sys/class/infiniband/*/ports/*'); do
		device=${port%/ports/*}
		[[ $cur == */* ]] && echo "${device##*/}/${port##*/}" || echo "${device##*/}"
	done
}

_cmfilter() {
	local cur prev words cword index command=

	_init_completion || return
	for ((index = 1; index < cword; index++)); do
		if [[ ${words[index]} == -- ]]; then
			_command_offset $((index + 1))
			return
		fi
		[[ $command || ${words[index]} == -* ]] || command=${words[index]}
	done

	case $prev in
	--dev) _cmfilter_offer "$(_cmfilter_devices)" ;;
	--group) _cmfilter_offer "$(compgen -g)" ;;
	--owner) _cmfilter_offer "$(compgen -u)" ;;
	--balance) _cmfilter_offer clients connections ;;
	--allow-file | --deny-file) _filedir ;;
	--addr | --from) _ip_addresses -a ;;
	*)
		if [[ $cur == -* ]]; then
			_cmfilter_offer "$(_cmfilter_options ${command:+"$command"})"
		elif [[ $prev == connect ]]; then
			_known_hosts_real -- "$cur"
		elif [[ ! $command || $command == help ]]; then
			_cmfilter_offer "$(_cmfilter_commands)"
		fi
		;;
	esac
}

complete -F _cmfilter cmfilter
