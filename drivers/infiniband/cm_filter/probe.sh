# SPDX-License-Identifier: GPL-2.0
# shellcheck shell=sh
# Usage: probe.sh COMPILER FLAG...
# Print a definition of CMF_HAVE_NAME for each feature that compiles, for compat.h.
# Distributions and vendors backport freely, so a version number says nothing.
set -eu

# program HEADERS STATEMENTS: print them as a C file
program() {
	for header in $1; do
		echo "#include <$header>"
	done
	echo "void probe(void *p); void probe(void *p) { $2; }"
}

# A mismatched pointer is an answer. Other warnings do not count.
compile() {
	"$@" -Wno-error -Werror=incompatible-pointer-types -fsyntax-only -x c -
}

while IFS='|' read -r name headers statements; do
	if program "$headers" "$statements" | compile "$@" 2>/dev/null; then
		echo "#define CMF_HAVE_$name"
	fi
done <<'END'
CM_LISTEN_MASK|rdma/ib_cm.h|ib_cm_listen(p, 0, 0)
COMPAT_PTR_IOCTL|linux/fs.h|p = compat_ptr_ioctl
ECE|rdma/ib_cm.h|struct ib_cm_req_param *r = p; p = &r->ece
KMEM_CACHE_CHARGE|linux/slab.h|p = kmem_cache_charge
KUNIT_VISIBILITY|kunit/visibility.h|
MODIFY_MAD_AGENT|rdma/ib_mad.h|ib_modify_mad(p, p, 0)
PARAM_SET_UINT_MINMAX|linux/module.h|p = param_set_uint_minmax
RB_ADD|linux/rbtree.h|p = rb_add
VOID_CLIENT_ADD|rdma/ib_verbs.h|struct ib_client *c = p; void (*f)(struct ib_device *) = c->add
END

# What compat.h cannot stand in for. It comes last and has all the RDMA headers above, since
# Kbuild probes again when a file changes that the last compiler read.
NEEDED_HEADERS='linux/module.h linux/uaccess.h rdma/ib_cache.h rdma/ib_cm.h rdma/rdma_netlink.h'
NEEDED='
	struct ib_client *c = p;

	_Static_assert(IS_ENABLED(CONFIG_INFINIBAND_ADDR_TRANS), "no CONFIG_INFINIBAND_ADDR_TRANS");
	_Static_assert(IS_ENABLED(CONFIG_INFINIBAND_USER_ACCESS), "no CONFIG_INFINIBAND_USER_ACCESS");
	p = c->rename;
	p = copy_struct_from_user;
	p = rdma_dev_access_netns;
	p = rdma_read_gid_attr_ndev_rcu;
	p = xa_alloc_cyclic'

if ! messages=$(program "$NEEDED_HEADERS" "$NEEDED" | compile "$@" 2>&1); then
	echo "ib_cm_filter cannot work with this kernel. It needs the RDMA stack of Linux 5.10," \
		"or a backport of it. The compiler says:" >&2
	echo "$messages" | grep -m 1 error >&2 || echo "$messages" >&2
	exit 1
fi
