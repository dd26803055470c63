# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=sh
# Usage: dkms-install.sh NAME/VERSION
# Install the module for each kernel that has headers. Status 77 is for one that
# dkms.conf excludes.
set -eu

[ -n "$(dkms status "$1")" ] || dkms add "$1"
for headers in /lib/modules/*/build/Makefile; do
	[ -e "$headers" ] || continue
	dkms install "$1" -k "$(basename "${headers%/build/Makefile}")" || [ $? = 77 ]
done
