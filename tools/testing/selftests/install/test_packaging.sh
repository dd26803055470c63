#!/bin/bash
# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# What "make install" puts where. "make test-install" and "make test-deb" go on to load it.
# vm: host timeout=900
# shellcheck source=tools/testing/selftests/support/tap.sh
. "${0%/*}/../support/tap.sh"

project_make() {
	make -s -C "$CMF_SRC" O="$CMF_BUILD" "$@"
}

# Staged, so that nothing runs ldconfig, and then used where it lies.
install_in_prefix() {
	prefix=$PWD/prefix
	project_make DESTDIR="$PWD/stage" PREFIX="$prefix" install-tools
	mv "stage$prefix" "$prefix"
}

files_in() {
	find "$1" ! -type d -printf '%P\n' | sort
}

test_uninstall_removes_what_was_installed_and_no_more() {
	local settings=(DESTDIR="$PWD/the stage" PREFIX=/usr LIBDIR=/usr/lib64 K=default)

	install -D /dev/null 'the stage/usr/include/rdma/rdma_cma.h'
	project_make "${settings[@]}" KBUILD_QUIET=-s install install-dkms
	# What an upgrade leaves of the last release
	install -D /dev/null 'the stage/usr/lib64/libcmfilter.so.0.1.0'
	install -D /dev/null 'the stage/usr/src/ib_cm_filter-0.1.0/dkms.conf'
	files_in 'the stage' >files.log
	assert has_line files.log '^lib/modules/[0-9][^/]*/updates/ib_cm_filter.ko$'
	assert has_line files.log '^usr/src/ib_cm_filter-[0-9.]*/dkms.conf$' 2
	assert has_line files.log '^usr/lib64/libcmfilter.so.1$'
	refute grep -rIl -e 'the stage' -e '@[A-Z_]*@' 'the stage'

	project_make "${settings[@]}" uninstall
	assert_eq "$(files_in 'the stage')" usr/include/rdma/rdma_cma.h
}

test_sources_that_lie_where_dkms_wants_them_survive() {
	local sources

	sources=stage/usr/src/ib_cm_filter-$(cmfilter --version | cut -d ' ' -f 2)
	mkdir -p "$sources"
	cp -r "$CMF_SRC"/{Makefile,Kbuild,drivers,include,tools} "$sources"
	files_in "$sources" >before.log
	assert_status 2 make -s -C "$sources" O=build DESTDIR="$PWD/stage" install-dkms
	assert_contains "$stderr" 'same file'
	make -s -C "$sources" O=build DESTDIR="$PWD/stage" uninstall-dkms
	assert_eq "$(files_in "$sources")" "$(<before.log)"
}

# Depending on its version, DKMS says 9 or 77 of a kernel that dkms.conf excludes.
# It says 13 of one that lacks what BUILD_DEPENDS names.
test_dkms_goes_on_past_an_excluded_kernel_and_a_failed_one() {
	local release

	for release in 0 9 13 77; do
		install -D /dev/null "modules/$release/build/Makefile"
	done
	sed "s|/lib/modules|$PWD/modules|" "$CMF_SRC/tools/packaging/dkms-install.sh" >install.sh
	# shellcheck disable=SC2016 # a script, whose status is the kernel's name
	printf '#!/bin/sh\n[ $1 != install ] || { echo $4; exit $4; }\n' >dkms
	chmod +x dkms
	PATH=$PWD:$PATH assert_status 0 sh install.sh name/1

	install -D /dev/null modules/10/build/Makefile
	PATH=$PWD:$PATH assert_status 1 sh install.sh name/1
	assert_eq "$stdout" $'0\n10\n13\n77\n9'
}

# finds DIRECTORY: under ofa_kernel, or "" for the kernel's own stack
finds() {
	assert_status 0 bash rdma-stack find errata own
	assert_eq "$stdout" "${1:+$PWD/ofa_kernel/$1}"
}

# The rdma_cm of Linux 6.1 plays a vendor's, for a kernel "errata" with the symbols of 5.10.
test_the_rdma_stack_is_the_one_that_the_kernel_loads() {
	local own vendor release core=kernel/drivers/infiniband/core

	own=$("$CMF_SRC/tools/testing/vm/kernel" 5.10)
	vendor=$("$CMF_SRC/tools/testing/vm/kernel" 6.1)
	release=$(<"$vendor/release")
	sed "s|/lib/modules|$PWD/modules|g; s|/usr/src|$PWD|g" "$CMF_SRC/tools/rdma-stack" >rdma-stack
	ln -s "$own/build" own
	finds ""
	# An image with headers and no modules
	install -D -t ofa_kernel/errata "$vendor/build/Module.symvers"
	finds errata
	# Headers that OFED has left behind
	install -D -t modules/errata/"$core" "$own"/lib/modules/*/"$core"/rdma_cm.ko
	finds ""
	assert bash rdma-stack check errata "$own"/lib/modules/*/"$core"/rdma_ucm.ko

	install -D -t modules/errata/weak-updates "$vendor"/lib/modules/*/"$core"/rdma_cm.ko
	refute bash rdma-stack check errata "$own"/lib/modules/*/"$core"/rdma_ucm.ko
	mv ofa_kernel/{errata,default}
	finds default
	mv -T ofa_kernel/{default,"$release"}
	finds "$release"
	# Some versions of DKMS overwrite the kernel's own.
	mv modules/errata/{weak-updates/rdma_cm.ko,"$core"}
	finds "$release"
	rm -r ofa_kernel
	assert_status 1 bash rdma-stack find errata own
	assert_contains "$stderr" "no headers here match"

	objcopy -R __versions modules/errata/{"$core",weak-updates}/rdma_cm.ko
	assert_status 1 bash rdma-stack find errata own
	assert_contains "$stderr" "not its own"
}

test_command_and_examples_work_under_any_prefix() {
	local source

	install_in_prefix
	export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
	assert_status 0 "$prefix/bin/cmfilter" --version
	assert_eq "$stdout" "cmfilter $(pkg-config --modversion libcmfilter)"
	assert_contains "$(ldd "$prefix/bin/cmfilter")" "=> $prefix/"
	for source in "$prefix"/share/doc/cmfilter/examples/*.c; do
		# shellcheck disable=SC2046 # several flags
		cc -Wall -Wextra -Werror "$source" $(pkg-config --cflags --libs libcmfilter)
	done
}

test_module_has_the_commands_version() {
	local release

	project_make K=default KBUILD_QUIET=-s module
	release=$(<"$("$CMF_SRC/tools/testing/vm/kernel" default)/release")
	assert_status 0 /sbin/modinfo -F version \
		"$CMF_BUILD/module/$release/drivers/infiniband/cm_filter/ib_cm_filter.ko"
	assert_eq "cmfilter $stdout" "$(cmfilter --version)"
}

test_make_names_what_is_missing_before_it_compiles() {
	mkdir -p broken/{json-c,infiniband}
	echo '#error' >broken/json-c/json.h
	: >broken/infiniband/verbs.h
	assert_status 2 project_make O="$PWD/build" CPPFLAGS="-I$PWD/broken" -k tools
	assert_match "$stderr" 'json-c 0.13 or later +libjson-c-dev +json-c-devel'
	assert_match "$stderr" 'libibverbs 31 or later'
	refute grep -F -e error: -e glibc <<<"$stderr"
}

test_every_function_has_a_manual_page() {
	local functions function

	install_in_prefix
	functions=$(nm -D --defined-only --without-symbol-versions "$prefix/lib/libcmfilter.so" |
		awk '$2 == "T" && $3 ~ /^cmf_/ { print $3 }'
		sed -n 's/^static inline int \(cmf_\w*\).*/\1/p' "$prefix/include/cmfilter.h")
	assert_contains "$functions" cmf_open_as
	assert_contains "$functions" cmf_listen
	for function in $functions; do
		assert grep -q "$function(" "$prefix/share/man/man3/$function.3"
		assert grep -q "$function()" "$prefix/share/man/man7/libcmfilter.7"
	done
}

test_manual_pages_name_every_option_and_ioctl() {
	local command word

	install_in_prefix
	export MANPATH=$prefix/share/man MANWIDTH=500 LC_ALL=C
	man --warnings 1 cmfilter >cmfilter.txt 2>warnings.log
	man --warnings 4 ib_cm_filter >device 2>>warnings.log
	assert_eq "$(<warnings.log)" ''

	cmfilter --help | sed -n '/^Example/q; s/^  \([a-z][a-z]*\)  .*/\1/p' >commands
	assert has_line commands '^listen$'
	while read -r command; do
		for word in $(cmfilter "$command" --help | grep -oE -- '--[a-z]+'); do
			assert grep -q -e "$word\b" cmfilter.txt
		done
	done <commands
	grep -oE 'CMF_IOC_\w+\s+_IO' "$prefix/include/rdma/ib_cm_filter.h" >ioctls
	while read -r word _; do
		assert grep -qw "$word" device
	done <ioctls
}

test_systemd_accepts_the_example_units() {
	local units

	install_in_prefix
	units=$prefix/share/doc/cmfilter/examples/systemd
	assert_status 0 env MANPATH="$prefix/share/man:" systemd-analyze verify "$units"/*.service
	refute grep -F cmfilter <<<"$stderr"
}

# completions WORD...: what bash offers for the last of them
completions() (
	set +eu
	trap - ERR
	# shellcheck source=/dev/null
	. /usr/share/bash-completion/bash_completion
	# shellcheck source=tools/packaging/completion.bash
	. "$CMF_SRC/tools/packaging/completion.bash"
	COMP_WORDS=("$@") COMP_CWORD=$(($# - 1)) COMP_LINE=$*
	COMP_POINT=${#COMP_LINE}
	_cmfilter
	echo "${COMPREPLY[*]}"
)

test_bash_completes_commands_and_their_own_options() {
	assert_eq "$(completions cmfilter li)" 'listen list'
	assert_eq "$(completions cmfilter --v)" --version
	assert_eq "$(completions cmfilter listen --port 1 --re)" '--reject --reply'
	assert_eq "$(completions cmfilter connect host --re)" --retry
	assert_eq "$(completions cmfilter --json hold --group roo)" root
	assert_contains "$(completions cmfilter hold --job 1 -- systemd-anal)" systemd-analyze
}

tap_main
