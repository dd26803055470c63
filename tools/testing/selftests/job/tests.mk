# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB

RANKS ?= 64
ALL_TESTS += test-jobs
JOB_GUEST = $(RUN_GUEST) --cpus 1 --memory 3G --timeout 3600 --env 'CMF_CASE=$(or $(T),*)'

## test-jobs: MPI under Slurm on two guests (RANKS=count) and on InfiniBand, and 256 native ranks
test-jobs: test-jobs-pair test-jobs-infiniband test-jobs-native

job-programs:
	$(call need_packages,$(VM_PACKAGES) $(TEST_PACKAGES) slurmctld slurmd slurm-client)
	$(Q)$(submake) -s mpi-examples

test-jobs-pair: job-programs
	$(Q)$(JOB_GUEST) --pair --env CMF_RANKS=$(RANKS) -- $(SELFTESTS)/job/cluster.sh

test-jobs-infiniband: job-programs
	$(Q)$(JOB_GUEST) --fabric ib --env CMF_RANKS=8 -- $(SELFTESTS)/job/cluster.sh

test-jobs-native: job-programs
	$(Q)$(submake) -s wire-up-program
	$(Q)$(JOB_GUEST) -- $(SELFTESTS)/job/large.sh

.PHONY: test-jobs job-programs test-jobs-pair test-jobs-infiniband test-jobs-native
