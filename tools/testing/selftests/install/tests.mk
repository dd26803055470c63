# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Earlier releases, from git's history, for test_released.sh. Without history, nothing is built.

TEST_PACKAGES += git
LAST_RELEASE := f23592e
FIRST_RELEASE := 86632e9
RELEASED := $(BUILD)/released
HAS_HISTORY := $(shell git rev-parse -q --verify '$(FIRST_RELEASE)^{commit}' 2>/dev/null)

$(RELEASED)/%/Makefile:
	$(Q)mkdir -p $(@D) && git archive $* | tar -x -C $(@D)

# Without an RPATH, so that the test chooses the library, and without optimizing, to save time.
make_last_release = kdir=$$($(find_kdir)) && MAKEFLAGS= $(submake) -s -C $(<D) O=../last \
	RPATH=no CFLAGS=-O0 KDIR="$$kdir" KBUILD_QUIET=-s MODULE_FLAGS='KCFLAGS="-O1 -g0"' >/dev/null
LAST_RELEASE_TESTS := helpers/stock_client test_handshake test_listing test_queue_pairs test_seeing

last-release: $(RELEASED)/$(LAST_RELEASE)/Makefile
	$(Q)$(make_last_release) module tools \
		$(LAST_RELEASE_TESTS:%=$(abspath $(RELEASED))/last/selftests/%)

# For "make test-deb"
last-release-deb: $(if $(HAS_HISTORY),$(RELEASED)/$(LAST_RELEASE)/Makefile)
	$(Q)$(if $<,$(make_last_release) module deb)

# The first release's programs, compiled against today's headers
REBUILT_echo_server := examples/echo_server.c
REBUILT_echo_client := examples/echo_client.c
REBUILT_job := examples/job/*.c
REBUILT_test_listing := selftests/test_listing.c selftests/support/*.c
REBUILT := $(addprefix $(RELEASED)/rebuilt/,echo_server echo_client job test_listing)

$(REBUILT): $(RELEASED)/$(FIRST_RELEASE)/Makefile tools/lib/cmfilter.h \
		$(wildcard include/uapi/rdma/*) | $(LIBCMFILTER)
	$(call announce,CC)
	$(Q)$(CC) $(PROJECT_CPPFLAGS) -o $@ $(addprefix $(<D)/tools/,$(REBUILT_$(@F))) \
		$(LIBCMFILTER) -lrdmacm -libverbs -pthread $$($(PKG_CONFIG) --libs check)

released: $(if $(HAS_HISTORY),last-release $(REBUILT))

# What "make install-tools" installs, for production/test_systemd.sh
TEST_PACKAGES += systemd

staged-tools: tools
	$(Q)rm -rf $(BUILD)/staged
	$(Q)$(submake) -s DESTDIR=$(BUILD)/staged PREFIX=/usr/local CAN_BUILD_MAN= install-tools 2>/dev/null

.PHONY: released last-release last-release-deb staged-tools
