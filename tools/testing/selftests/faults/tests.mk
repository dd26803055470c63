# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# The tests that "make stress" also runs share the code in tools/testing/stress.

test_fail_nth_SOURCES := tools/testing/stress/faults.c \
	$(addprefix $(SELFTESTS)/limits/,callers.c meters.c)
test_race_SOURCES := $(patsubst %,tools/testing/stress/%.c,actor faults ledger race request)
test_fail_random_SOURCES := $(test_race_SOURCES)
test_soak_SOURCES := $(SELFTESTS)/limits/meters.c \
	$(patsubst %,tools/testing/stress/%.c,ledger library_peer loss peer request soak usage)
