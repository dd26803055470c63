# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# What build-deb and build-rpm share. Both take VERSION OUTPUT, and build from a copy of
# the sources. DEBFULLNAME and DEBEMAIL name the maintainer, or else git's settings do.

version=$1
output=$(realpath -m "$2")
tree=$output/ib-cm-filter-$version
name=${DEBFULLNAME:-$(git config user.name || echo 'ib_cm_filter developers')}
# shellcheck disable=SC2034 # for the callers
maintainer="$name <${DEBEMAIL:-$(git config user.email || echo nobody@example.org)}>"

copy_sources() {
	rm -rf "$output"
	mkdir -p "$tree"
	cp -r COPYING LICENSES Makefile Kbuild Documentation drivers include tools "$tree"
}

# build_quietly COMMAND...: run it in the copy, and then remove that
build_quietly() {
	# The variables of the make that called this are not meant for the package.
	unset MAKEFLAGS MFLAGS MAKELEVEL MAKEOVERRIDES O V
	if ! (cd "$tree" && "$@") >"$output/log" 2>&1; then
		tail -n 40 "$output/log" >&2
		echo "The whole log is $output/log" >&2
		exit 1
	fi
	rm -r "$tree"
}
