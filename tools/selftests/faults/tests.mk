# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The tests that "make stress" also runs share the code in tools/stress.

stress_sources = $(patsubst %,tools/stress/%.c,$(1))

test_race_SOURCES := $(call stress_sources, \
	actor chance client connection faults ledger module operator race server)
test_fail_random_SOURCES := $(test_race_SOURCES)
test_fail_nth_SOURCES := $(call stress_sources,faults module sweep)
test_fuzz_ioctl_SOURCES := $(call stress_sources,chance ioctl_call)
