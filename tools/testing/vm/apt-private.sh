# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Packages that the host's apt does not know: of another suite or architecture.
# Source cache.sh first.

# Print the address from which the host gets Debian's main archive.
debian_mirror() {
	# shellcheck disable=SC2016 # apt expands this
	apt-get indextargets --format '$(REPO_URI)' 'Label: Debian' 'Identifier: Packages' |
		sed -n 1p
}

# use_private_apt ARCHITECTURE SUITE...
# From here on, apt in this shell sees only those suites, with lists of its own
# in the cache, and nothing as installed. The host's lists are left alone.
use_private_apt() {
	local architecture=$1 state mirror suite lock

	state=$CACHE/.apt-$(IFS=+ && echo "$*")
	mirror=$(unset APT_CONFIG && debian_mirror)
	[[ $mirror ]] || die "apt knows no Debian mirror; run 'apt-get update'"

	mkdir -p "$state"/{lists/partial,cache,empty,new}
	exec {lock}>"$state/lock"
	flock "$lock"
	for suite in "${@:2}"; do
		echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]" \
			"$mirror $suite main"
	done >"$state/new/sources.list"
	cat >"$state/new/apt.conf" <<-END
		Dir::Etc::SourceList "$state/sources.list";
		Dir::Etc::SourceParts "$state/empty";
		Dir::Etc::Preferences "/dev/null";
		Dir::Etc::PreferencesParts "$state/empty";
		Dir::State::Lists "$state/lists";
		Dir::State::Status "/dev/null";
		Dir::Cache "$state/cache";
		APT::Architecture "$architecture";
		APT::Architectures "$architecture";
		APT::Default-Release "$2";
		APT::Sandbox::User "$(id -un)";
		Acquire::Languages "none";
	END
	# Another process's apt may be reading these, so leave them alone unless they differ.
	install --compare --mode 644 "$state"/new/* "$state"
	export APT_CONFIG=$state/apt.conf

	if [[ -z $(find "$state" -maxdepth 1 -name updated -mtime -1) ]]; then
		echo "Fetching the $architecture package lists of ${*:2}" >&2
		apt-get -qq --error-on=any update >&2 || die "cannot fetch the package lists"
		touch "$state/updated"
	fi
	exec {lock}>&-
}

# closure PACKAGE...: print them and all that they need
closure() {
	apt-get --simulate --no-install-recommends install "$@" | awk '$1 == "Inst" { print $2 }'
}
