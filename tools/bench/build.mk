# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Nothing here is built by "make all", or installed.

BENCH_PACKAGES := librdmacm-dev python3 gnuplot-nox openmpi-bin libopenmpi-dev ibacm \
	$(if $(PROFILE),linux-perf)

# $(call bench_program,NAME,MORE SOURCES WITHOUT .c,LIBS)
define bench_program
$(call extra_program,bench/$(1),$(patsubst %,tools/bench/%.c,$(1) bench meter $(2)),$(3))
$(eval BENCH_PROGRAMS += $(BUILD)/bench/$(1))
endef

$(call bench_program,client,stock,-lrdmacm -libverbs)
$(call bench_program,rdma_cm_server,stock,-lrdmacm -libverbs)
$(call bench_program,filter_server,filter filter_table,$(LIBCMFILTER))
$(call bench_program,sharing_server,filter,$(LIBCMFILTER) -pthread)
$(call cflags,tools/bench/first_all_to_all.c,$$(MPI_CFLAGS))
$(call bench_program,first_all_to_all,,$$(MPI_LIBS) -pthread)
$(call bench_program,latency_server,filter,$(LIBCMFILTER))
$(call bench_program,wire_up,wire_up_filter wire_up_rdma_cm filter stock, \
	$(LIBCMFILTER) -lrdmacm -libverbs -pthread)

wire-up-program: $(BUILD)/bench/wire_up

bench-programs: tools $(BENCH_PROGRAMS)
	$(Q)kdir=$$($(find_kdir)) && kdir=$$(realpath "$$kdir") && cd tools/bench/floor && \
	../../build-module "$$kdir" $(CMF_BUILD)/bench/floor Kbuild cm_floor.c -- $(KBUILD_ARGS)

## bench: compare with rdma_cm in guests, or on this host's ADDR=ip (B=experiments, PROFILE=1)
bench:
	$(call need_packages,$(BENCH_PACKAGES) $(if $(ADDR),,$(VM_PACKAGES)))
	$(Q)tools/bench/run $(if $(K),--kernel $(K)) $(if $(ADDR),--address $(ADDR)) \
		$(if $(PROFILE),--profile) $(B)

.PHONY: bench bench-programs wire-up-program
