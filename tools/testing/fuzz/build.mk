# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

FUZZ_PACKAGES := clang libclang-rt-dev
FUZZER := $(BUILD)/fuzz/parsers
FUZZ_FLAGS := -O1 -g -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all
# So that no input reaches the host's files, names or sockets. See fakes.c.
FUZZ_FAKES := $(foreach name,exit fopen fmemopen open access stat chdir getenv setenv getsockopt \
	getaddrinfo if_nametoindex if_indextoname getpwnam getgrnam,-D$(name)=fake_$(name))

FUZZ_SOURCES := $(wildcard tools/testing/fuzz/*.c)
FUZZ_OBJECTS := $(patsubst %.c,$(BUILD)/fuzz/%.o,$(FUZZ_SOURCES) \
	$(patsubst %,tools/preload/%.c,header ucma) \
	$(patsubst %,tools/lib/%.c,address endpoint field filter job_ports launch list message names \
		rule text) \
	$(patsubst %,tools/cmfilter/%.c,describe options output prefixes process run_check))

TEST_PACKAGES += $(FUZZ_PACKAGES)
TEST_PROGRAMS += $(FUZZER)
C_SOURCES += $(FUZZ_SOURCES)
# For "make lint". No variable changes between a setjmp() and its longjmp().
$(call cflags,$(FUZZ_SOURCES),$(FUZZ_FAKES) -Wno-clobbered -Wno-unknown-warning-option)

# Tracing its comparisons for each character would take most of the time.
$(BUILD)/fuzz/tools/lib/text.o: FUZZ_FLAGS += -fno-sanitize-coverage=trace-cmp
$(BUILD)/fuzz/%.o: %.c FORCE
	$(call build,CLANG,clang $(PROJECT_CPPFLAGS) -std=gnu11 -fno-strict-aliasing $(FUZZ_FAKES) \
		$(FUZZ_FLAGS) -MMD -MP -c -o $@ $<)

$(FUZZER): $(FUZZ_OBJECTS) FORCE
	$(call build,LD,clang $(FUZZ_FLAGS) -o $@ $(FUZZ_OBJECTS) -ljson-c)

## fuzz: fuzz all parsers, or PARSERS=names, for CMF_SECONDS (360) from CMF_SEED (a random one)
fuzz:
	$(call need_packages,$(FUZZ_PACKAGES))
	$(Q)$(submake) -s $(FUZZER)
	$(Q)tools/testing/fuzz/run -seed=$(or $(CMF_SEED),0) -verbosity=0 -print_final_stats=1

.PHONY: fuzz

-include $(FUZZ_OBJECTS:.o=.d)
