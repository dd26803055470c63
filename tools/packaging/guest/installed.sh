# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# What all ways of installing must give. Source this, define the cases, and call
# "install_main". Each case builds on those before it.
# shellcheck source=tools/testing/selftests/support/tap.sh
. "$CMF_SRC/tools/testing/selftests/support/tap.sh"

TAP_WAIT=300
DEVICE=/dev/infiniband/cm_filter
MODULES=/lib/modules/$VM_RELEASE
DKMS_SETTINGS=/etc/dkms/ib-cm-filter.conf

# Headers against which nothing builds, with RDMA but without the symbols of Linux 5.10.
add_old_kernel() {
	local headers=/lib/modules/4.9.0-old/build

	mkdir -p $headers/include
	: >$headers/Makefile
	cp "$MODULES/build/.config" $headers
	grep -vw rdma_connect_locked "$MODULES/build/Module.symvers" >$headers/Module.symvers
	echo autoinstall_all_kernels=yes >>/etc/dkms/framework.conf
}

# spare_compiling BUILD-TREE: have DKMS take a package's module from there
spare_compiling() {
	local module=drivers/infiniband/cm_filter/ib_cm_filter.ko

	echo "MAKE[0]='cp $1/module/$VM_RELEASE/$module $module'" >"$DKMS_SETTINGS"
}

# refuses_a_module_of_make_install COMMAND...
refuses_a_module_of_make_install() {
	install -D /dev/null "$MODULES/updates/ib_cm_filter.ko"
	assert_status 1 "$@"
	assert_contains "$stderr" "run 'make uninstall' first"
	rm "$MODULES/updates/ib_cm_filter.ko"
}

check_nothing_is_installed() {
	refute modprobe ib_cm_filter
	refute type -P cmfilter
	refute pkg-config --exists libcmfilter
	refute test -e /etc/cdi/cmfilter.yaml
	assert_status 16 man -w cmfilter
	assert_eq "$(find /usr/src /var/lib/dkms -maxdepth 1 -name 'ib?cm?filter*')" ''
}

# check_installation PATTERN EXAMPLES: of the module's path, and the examples' directory
check_installation() {
	assert test -s /etc/cdi/cmfilter.yaml
	assert man -w 1 cmfilter
	assert man -w 4 ib_cm_filter
	assert man -w 3 cmf_listen

	# It loads by hand, on first use and at boot.
	assert_match "$(modinfo -n ib_cm_filter)" "$1"
	modprobe ib_cm_filter
	assert_eq "$(stat -c %a "$DEVICE")" 666
	assert_eq "cmfilter $(</sys/module/ib_cm_filter/version)" "$(cmfilter --version)"

	vm_module_unload
	setpriv --reuid nobody --regid nogroup --clear-groups cmfilter list
	assert test -c "$DEVICE"

	vm_module_unload
	echo ib_cm_filter >ib_cm_filter.conf
	/lib/systemd/systemd-modules-load "$PWD/ib_cm_filter.conf"
	assert test -c "$DEVICE"

	# shellcheck disable=SC2046 # several flags
	cc -o server "$2/echo_server.c" $(pkg-config --cflags --libs libcmfilter)
	spawn server ./server 7471 0:str=db
	wait_for_line server.log listening
	assert_status 0 cmfilter connect "$VM_ADDR" --port 7471 --data 0:str=db --message hello
	assert_contains "$stdout" hello
	stop server

	# An unmodified client, past a server with another filter, to an unmodified server
	spawn other cmfilter listen --port 7471 --match 0:str=other
	spawn holder cmfilter hold --port 7471 --for 300s
	wait_for_line other.log listening
	wait_for_line holder.log holding
	spawn server cmfilter run --port 7471 --match 0:u8=0 -- rping -s -p 7471
	assert_status 0 rping -c -a "$VM_ADDR" -p 7471 -C 1 -v
	assert_contains "$stdout" 'ping data'
	finish server
	refute has_line other.log request
}

install_main() {
	local file

	# depmod would take many minutes to read every module of a distribution's kernel.
	rm "$MODULES/kernel"
	grep -oE '^[^:]*/(infiniband/core/|configfs)[^:]*' "$MODULES/modules.dep" | while read -r file; do
		install -D "$VM_KERNEL_DIR$MODULES/$file" "$MODULES/$file"
	done
	# From here on, only what is installed can be found.
	PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin
	rm /run/modprobe.d/build-tree.conf
	# Installed headers would bring this tool. Its type information is optional.
	ln -sf /bin/true /usr/local/bin/pahole
	tap_main
}
