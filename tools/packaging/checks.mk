# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Checks that are too slow for "make test".

TEST_PACKAGES += $(DOC_PACKAGES) bash-completion man-db systemd

ALL_TESTS += test test-clang test-cross test-arm64 test-in-tree test-newest \
	test-old-userspace test-probe test-ofed test-frameworks test-podman test-dkms test-deb \
	test-rpm test-install

## test-all: every test on every kernel, and each of the test-* targets below
test-all:
	$(Q)failed=; for target in $(ALL_TESTS); do \
		$(MAKE) TEST_FLAGS=--all $$target || failed="$$failed $$target"; \
	done; [ -z "$$failed" ] || { echo "FAILED:$$failed" >&2; exit 1; }

# Debian's kernels were configured for gcc. Undo what would give clang gcc's options.
CLANG_FOR_GCC_KERNEL := CONFIG_CC_IS_GCC= CONFIG_CC_IS_CLANG=y \
	CONFIG_SLS= CONFIG_RETHUNK= CONFIG_FTRACE_MCOUNT_USE_CC= \
	CONFIG_CC_IMPLICIT_FALLTHROUGH=-Wimplicit-fallthrough CONFIG_CC_HAS_AUTO_VAR_INIT_ZERO_ENABLER=y

## test-clang: compile the module and userspace with clang, without warnings
test-clang:
	$(call need_packages,clang)
	$(Q)$(submake) -s O=$(BUILD)/clang CC=clang WERROR=1 tools
	$(Q)$(MAKE) O=$(BUILD)/clang CC=clang K=6.1 KBUILD_QUIET=-s module \
		MODULE_FLAGS='W=1 KCFLAGS="-Werror -Wno-unknown-warning-option" $(CLANG_FOR_GCC_KERNEL)'

# Debian's name for each architecture, and the compiler's. s390x is big-endian.
CROSS_ARCHITECTURES := arm64 s390x
TRIPLET_arm64 := aarch64-linux-gnu
TRIPLET_s390x := s390x-linux-gnu

## test-cross: cross-compile the module and userspace for arm64 and s390x, without warnings
test-cross: $(CROSS_ARCHITECTURES:%=test-cross-%)

test-cross-%: FORCE
	$(call need_packages,gcc-$(TRIPLET_$*))
	$(Q)root=$$($(PACKAGING)/cross-root $* $(filter %-dev,$(sort $(BUILD_PACKAGES)))) && \
	$(submake) -s O=$(BUILD)/$* CROSS_COMPILE=$(TRIPLET_$*)- WERROR=1 \
		CPPFLAGS="--sysroot=$$root" LDFLAGS="--sysroot=$$root" tools && \
	$(MAKE) O=$(BUILD)/$* CROSS_COMPILE=$(TRIPLET_$*)- KDIR="$$root/build" module \
		KBUILD_QUIET=-s MODULE_FLAGS='W=1 KCFLAGS=-Werror CROSS_COMPILE=$(TRIPLET_$*)-'

ARM64_PACKAGES := linux-image-arm64 busybox-static bash dash coreutils diffutils findutils grep \
	sed mawk util-linux mount hostname kmod procps iproute2 jq strace libc-bin check \
	ibverbs-providers ibverbs-utils rdmacm-utils libibumad-dev
ARM64_TESTS := abi channel datagrams descriptors handshake header holders matching outgoing \
	queues clients guard queue_pairs run_core run_holders run_options run_traces run_job_traces

## test-arm64: run the module's and the preload's main tests, or T=, in an arm64 guest
test-arm64:
	$(call need_packages,$(VM_PACKAGES) check gcc-$(TRIPLET_arm64) qemu-system-arm)
	$(Q)root=$$($(PACKAGING)/cross-root arm64 $(filter %-dev,$(sort $(BUILD_PACKAGES))) \
		$(ARM64_PACKAGES)) && \
	$(MAKE) O=$(BUILD)/arm64-guest K="$$root" CROSS_COMPILE=$(TRIPLET_arm64)- PKG_CONFIG=pkg-config \
		MODULE_FLAGS=CROSS_COMPILE=$(TRIPLET_arm64)- CPPFLAGS="--sysroot=$$root" \
		LDFLAGS="--sysroot=$$root" FABRIC=$(or $(FABRIC),roce) T='$(or $(T),$(ARM64_TESTS))' test

## test-in-tree: build the module and its KUnit suites inside a copy of the debug kernel's tree
test-in-tree:
	$(call need_packages,$(DEBUG_KERNEL_PACKAGES))
	$(Q)mkdir -p $(BUILD) && kernel=$$(tools/testing/vm/kernel debug) && \
	$(PACKAGING)/test-in-tree "$$kernel/build"

## test-newest: build for the newest kernel in Debian's backports, and run the selftests on it
test-newest:
	$(call need_packages,patchelf)
	$(Q)$(MAKE) O=$(BUILD)/newest K=newest KBUILD_QUIET=-s MODULE_FLAGS='W=1 KCFLAGS=-Werror' module
	$(Q)$(MAKE) K=newest test

OLD_BUILD := $(BUILD)/old-userspace
OLD_USERSPACE_TESTS := run_core run_holders run_options run_start run_traces cli_connections \
	queue_pairs ece job_small
$(call cflags,$(filter $(SELFTESTS)/%,$(sort $(C_SOURCES))),$(SELFTEST_CFLAGS))

## test-old-userspace: build with glibc 2.28, json-c 0.13 and rdma-core 33, and run tests on them
test-old-userspace:
	$(call need_packages,patchelf)
	$(Q)root=$$($(PACKAGING)/old-root) && mkdir -p $(OLD_BUILD) && \
	cp -a "$$root"/guest/* $(OLD_BUILD) && sysroot=$$root/sysroot && \
	$(MAKE) O=$(OLD_BUILD) WERROR=1 CPPFLAGS="--sysroot=$$sysroot" \
		LDFLAGS="--sysroot=$$sysroot -B$$sysroot/usr/lib64 -specs=$$root/specs" \
		SELFTEST_CFLAGS='-include $(PACKAGING)/old-libc.h' \
		K=$(or $(K),5.10) FABRIC=roce T='$(or $(T),$(OLD_USERSPACE_TESTS))' test

## test-probe: build against headers that lack features, as an enterprise kernel's may
test-probe:
	$(call need_packages,)
	$(Q)MAKEFLAGS= CMF_SRC=$(CURDIR) $(PACKAGING)/test-probe

OFED_TESTS := abi datagrams devices handshake outgoing services run_core

## test-ofed: build against an imitation of a vendor's OFED, and run tests on it
test-ofed:
	$(call need_packages,$(DEBUG_KERNEL_PACKAGES))
	$(Q)kernel=$$(tools/testing/vm/kernel ofed) && $(MAKE) O=$(BUILD)/ofed K=ofed FABRIC=roce \
		OFED_DIR="$$kernel/ofa_kernel/x86_64/$$(cat "$$kernel/release")" \
		T='$(or $(T),$(OFED_TESTS))' test

# DKMS compiles inside the guest, so take the kernel with the smaller headers.
INSTALL_KERNEL = $(or $(K),6.1)
INSTALL_GUEST = --overlay --no-module --no-build --cpus 1 --memory 3G --timeout 7200 $(VM_FLAGS)
INSTALL_PACKAGES = $(VM_PACKAGES) $(DOC_PACKAGES) dkms git man-db openssl systemd

## test-dkms: run "make install-dkms" in a guest, beside an old kernel and an imitation of OFED
test-dkms:
	$(call need_packages,$(INSTALL_PACKAGES) $(DEBUG_KERNEL_PACKAGES))
	$(Q)tools/testing/vm/run --kernel ofed $(INSTALL_GUEST) -- $(PACKAGING)/guest/install-dkms

## test-rpm: check the RPM packages with rpmlint, then install and use them in a guest
test-rpm: rpm
	$(call need_packages,$(INSTALL_PACKAGES) rpmlint)
	$(Q)rpmlint --strict --rpmlintrc $(PACKAGING)/rpmlintrc $(BUILD)/rpm/*.rpm
	$(Q)$(MAKE) K=$(INSTALL_KERNEL) KBUILD_QUIET=-s module
	$(Q)tools/testing/vm/run --kernel $(INSTALL_KERNEL) $(INSTALL_GUEST) -- $(PACKAGING)/guest/install-rpm

## test-deb: check the packages with lintian, then upgrade to them and use them in a guest
test-deb: deb
	$(call need_packages,$(INSTALL_PACKAGES) lintian)
	$(Q)lintian --fail-on error $(BUILD)/deb/*.changes
	$(Q)$(MAKE) K=$(INSTALL_KERNEL) last-release-deb
	$(Q)tools/testing/vm/run --kernel $(INSTALL_KERNEL) $(INSTALL_GUEST) -- $(PACKAGING)/guest/install-deb

## test-install: build a clone of the last commit, then install and use it in a guest
test-install:
	$(call need_packages,$(INSTALL_PACKAGES))
	$(Q)$(PACKAGING)/test-install $(INSTALL_KERNEL) $(INSTALL_GUEST)

.PHONY: test-all $(ALL_TESTS)
