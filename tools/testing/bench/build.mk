# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Nothing here is built by "make all", or installed.

BENCH_PACKAGES = python3 iproute2 rdmacm-utils $(if $(PROFILE),linux-perf) \
	$(if $(ADDR),,ibacm $(GUEST_PACKAGES))

# $(call bench_program,NAME,MORE SOURCES WITHOUT .c,LIBS)
define bench_program
$(call extra_program,bench/$(1),$(patsubst %,tools/testing/bench/%.c,$(1) bench meter $(2)),$(3))
$(eval BENCH_PROGRAMS += $(BUILD)/bench/$(1))
endef

$(call bench_program,client,stock,-lrdmacm -libverbs)
$(call bench_program,rdma_cm_server,stock,-lrdmacm -libverbs)
$(call bench_program,filter_server,filter,$(LIBCMFILTER) -pthread)
$(call bench_program,wire_up,filter stock,$(LIBCMFILTER) -lrdmacm -libverbs -pthread)

wire-up-program: $(BUILD)/bench/wire_up

bench-programs: tools $(BENCH_PROGRAMS)

## bench: compare with rdma_cm in guests, or on this host's ADDR=ip (B=experiments, PROFILE=1)
bench:
	$(call need_packages,$(BENCH_PACKAGES))
	$(Q)tools/testing/bench/run $(if $(K),--kernel $(K)) $(if $(ADDR),--address $(ADDR)) \
		$(if $(PROFILE),--profile) $(B)

.PHONY: bench bench-programs wire-up-program
