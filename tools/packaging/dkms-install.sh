# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=sh
# Usage: dkms-install.sh NAME/VERSION
# Install the module for each kernel that has headers, even if it fails for one of them.
set -eu

failed=0
[ -n "$(dkms status "$1")" ] || dkms add "$1"
for headers in /lib/modules/*/build/Makefile; do
	[ -e "$headers" ] || continue
	dkms install "$1" -k "$(basename "${headers%/build/Makefile}")" || case $? in
	9 | 77) ;; # Excluded by dkms.conf, in the words of older and of newer DKMS.
	13) ;; # The vendor's OFED, which must be built first, is not there for this kernel.
	*) failed=1 ;;
	esac
done
exit $failed
