# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# The last release, from git's history, for test_released.sh. It is built without an
# RPATH, so that the test chooses its library. Without history, nothing is built.

TEST_PACKAGES += git
RELEASE := 86632e9
RELEASED := $(BUILD)/released
RELEASED_TESTS := handshake holders listing queue_pairs
RELEASED_PROGRAMS := $(addprefix build/selftests/,helpers/stock_client $(RELEASED_TESTS:%=test_%))

HAS_RELEASE := $(shell git rev-parse -q --verify '$(RELEASE)^{commit}' 2>/dev/null)

released: $(if $(HAS_RELEASE),released-builds)

released-deb: released
	$(Q)$(if $(HAS_RELEASE),MAKEFLAGS= $(MAKE) -s -C $(RELEASED) O=build deb >/dev/null)

released-builds: $(RELEASED)/Makefile
	$(Q)kdir=$$($(find_kdir)) && MAKEFLAGS= $(submake) -s -C $(RELEASED) O=build RPATH=no \
		KDIR="$$kdir" KBUILD_QUIET=-s module tools $(RELEASED_PROGRAMS) >/dev/null

$(RELEASED)/Makefile:
	$(Q)mkdir -p $(@D) && git archive $(RELEASE) | tar -x -C $(@D)

# What "make install-tools" installs, for production/test_systemd.sh
TEST_PACKAGES += systemd

staged-tools: tools
	$(Q)rm -rf $(BUILD)/staged
	$(Q)$(submake) -s DESTDIR=$(BUILD)/staged PREFIX=/usr/local CAN_BUILD_MAN= install-tools 2>/dev/null

.PHONY: released released-builds released-deb staged-tools
