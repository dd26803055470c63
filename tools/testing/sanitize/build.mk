# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

ALL_TESTS += test-sanitizers

asan_FLAGS := -fsanitize=address,undefined -fno-sanitize-recover=all
# As a shared library beside ASan's, gcc's UBSan ignores its log_path.
asan_LDFLAGS := -static-libubsan -Wl,--exclude-libs,libubsan.a
# ASan refuses RTLD_DEEPBIND.
asan_TESTS := run_traces:!(a_deeply*) run_core run_job_traces run_random run_options run_holders \
	run_start:*refused job_small operating storage_commands cli_connections \
	cli_devices cli_operator cli_serving cli_usage queue_pairs ece fields launch

tsan_FLAGS := -fsanitize=thread
# Not "signals": TSan holds a handler back until the call that it interrupts has returned.
tsan_TESTS := $(addprefix run_traces:,threads acknowledgements synchronous descriptor_limit \
	tidying_elsewhere tidying_meanwhile tidying_during_fork) run_job_traces:threads*

## test-sanitizers: run tests of userspace under ASan and UBSan, and threaded ones under TSan
test-sanitizers: test-asan test-tsan

test-asan test-tsan: test-%:
	$(call need_packages,$(VM_PACKAGES) $(TEST_PACKAGES))
	$(Q)$(submake) -s O=$(BUILD)/$* CFLAGS='-O1 -g -fno-omit-frame-pointer $($*_FLAGS)' \
		LDFLAGS='$($*_LDFLAGS)' T='$(or $(T),$($*_TESTS))' sanitized-test

# Only what the chosen tests need, since all test programs take longer to build than these to run.
SANITIZED_PROGRAMS = $(TOOLS) $(filter $(addprefix $(BUILD)/selftests/,helpers/% \
	$(foreach test,$(T),test_$(firstword $(subst :, ,$(test))))),$(TEST_PROGRAMS))

sanitized-test:
	$(Q)$(MAKE) $(SANITIZED_PROGRAMS)
	$(Q)rm -rf $(BUILD)/logs && cp tools/testing/sanitize/environment.sh $(BUILD)/environment
	$(Q). $(BUILD)/environment && setarch --addr-no-randomize tools/testing/vm/test \
		--kernel $(or $(K),default) --fabric $(or $(FABRIC),roce) $(if $(J),--jobs $(J)) \
		$(foreach test,$(T),'$(test)'); tested=$$?; \
	if find $(BUILD)/logs -path '*/reports/*' -print -exec cat {} \; | grep ''; then \
		echo 'FAILED: a sanitizer made the reports above' >&2; exit 1; \
	fi; exit $$tested

.PHONY: test-asan test-tsan sanitized-test
