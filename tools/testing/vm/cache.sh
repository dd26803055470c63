# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# The cache of files made from Debian packages, shared by all checkouts.

CACHE=${XDG_CACHE_HOME:-$HOME/.cache}/ib_cm_filter
mkdir -p "$CACHE"

die() {
	echo "${0##*/}: $*" >&2
	exit 1
}

# cache_entry KEY FUNCTION [ARGUMENT...]
# Unless $CACHE/KEY exists, have FUNCTION fill its working directory, and
# publish that by rename. Callers for the same key wait for the first.
cache_entry() (
	local entry=$CACHE/$1 staging=$CACHE/.$1.partial lock

	[[ -d $entry ]] && return
	exec {lock}>"$CACHE/.$1.lock"
	if ! flock -n "$lock"; then
		echo "Waiting for another process to prepare $1" >&2
		flock "$lock"
	fi
	[[ -d $entry ]] && return

	rm -rf "$staging"
	mkdir "$staging"
	cd "$staging" || exit
	"${@:2}" >&2
	mv -T "$staging" "$entry"
)

# apt_query NAME COMMAND...
# Print COMMAND's output, remembered until apt's package lists change.
apt_query() {
	local memo=$CACHE/.$1.query answer

	if [[ ! $memo -nt /var/lib/apt/lists ]]; then
		command -v apt-cache >/dev/null ||
			die "kernels come from Debian's packages, and apt is missing"
		answer=$("${@:2}") || answer=
		if [[ $answer ]]; then
			echo "$answer" >"$memo.$BASHPID"
			mv "$memo.$BASHPID" "$memo"
		fi
	fi
	[[ -s $memo ]] || die "apt knows no $1; run 'apt-get update'"
	cat "$memo"
}

# depends_on PACKAGE PATTERN: print the dependencies that match
depends_on() {
	apt-cache depends --important "$1" | awk '/Depends:/ { print $2 }' | grep -E "$2"
}

candidate_version() {
	LC_ALL=C apt-cache policy "$1" | awk '$1 == "Candidate:" { print $2 }'
}

# Print the name and version of the newest kernel source package.
newest_source() {
	local package

	package=$(apt-cache pkgnames linux-source- | grep -E '^linux-source-[0-9.]+$' |
		sort -V | tail -n 1)
	echo "$package $(candidate_version "$package")"
}

# unpack PACKAGE...: into the working directory, without installing anything
unpack() {
	local deb

	echo "Downloading $*"
	apt-get -qq -o APT::Sandbox::User="$(id -un)" download "$@" ||
		die "the download failed; 'apt-get update' may help"
	for deb in *.deb; do
		echo "Unpacking $deb"
		dpkg-deb --fsys-tarfile "$deb" | tar -x --keep-directory-symlink
		rm "$deb"
	done
}

# Start a tree in which, as on Debian, /lib is /usr/lib.
make_root() {
	mkdir -p usr/lib
	ln -s usr/lib lib
}

# link_headers RELEASE: make unpacked kernel headers usable, as build/
link_headers() {
	local headers=usr/src/linux-headers-$1

	# The packaged Makefile names itself and the common headers by their installed paths.
	# shellcheck disable=SC2016 # make expands these
	sed -i -e '1i HEADERS := $(realpath $(dir $(lastword $(MAKEFILE_LIST)))..)' \
		-e 's|/usr/src/|$(HEADERS)/|' "$headers/Makefile"
	ln -s "$headers" build
	echo "$1" >release
}

# unpack_kernel RELEASE [PACKAGE...]: lay out a packaged kernel as "kernel" describes
unpack_kernel() {
	local release=$1 headers=linux-headers-$1 support

	mapfile -t support < <(depends_on "$headers" '^linux-(headers|kbuild)-')
	make_root
	unpack "linux-image-$release" "$headers" "${support[@]}" "${@:2}"
	link_headers "$release"
	ln -s "boot/vmlinuz-$release" vmlinuz
	echo "Indexing the modules of $release"
	depmod -b . "$release"
}
