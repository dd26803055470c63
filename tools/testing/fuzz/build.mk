# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

FUZZ_PACKAGES := clang libclang-rt-dev
FUZZ_FIELDS := $(BUILD)/fuzz/fields
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all

TEST_PACKAGES += $(FUZZ_PACKAGES)
TEST_PROGRAMS += $(FUZZ_FIELDS)
C_SOURCES += tools/testing/fuzz/fields.c

# The library is compiled in, to be instrumented.
$(FUZZ_FIELDS): tools/testing/fuzz/fields.c $(wildcard tools/lib/*.[ch] include/uapi/rdma/*) FORCE
	$(call build,CLANG,clang $(PROJECT_CPPFLAGS) -std=gnu11 $(FUZZ_FLAGS) -o $@ \
		$(filter %.c,$^) -libverbs)

## fuzz: fuzz the field parser for CMF_SECONDS (300), from CMF_SEED (a random one)
fuzz:
	$(call need_packages,$(FUZZ_PACKAGES))
	$(Q)$(submake) -s $(FUZZ_FIELDS)
	$(Q)setarch --addr-no-randomize $(FUZZ_FIELDS) -dict=tools/testing/fuzz/fields.dict \
		-artifact_prefix=$(FUZZ_FIELDS)- \
		-seed=$(or $(CMF_SEED),0) -max_total_time=$(or $(CMF_SECONDS),300) -max_len=512 \
		-print_final_stats=1

.PHONY: fuzz
