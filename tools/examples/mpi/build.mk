# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
#
# Not part of "make all", since it needs an MPI.

MPI_SOURCE := tools/examples/mpi/collectives.c
MPI_PACKAGES := openmpi-bin libopenmpi-dev
DEMO_PACKAGES += $(MPI_PACKAGES)
TEST_PACKAGES += $(MPI_PACKAGES)
DEMO_PROGRAMS += $(BUILD)/examples/collectives

MPI_CFLAGS = $(subst -I,-isystem ,$(shell $(PKG_CONFIG) --cflags ompi-c))
MPI_LIBS = $(shell $(PKG_CONFIG) --libs ompi-c)
$(call cflags,$(MPI_SOURCE),$$(MPI_CFLAGS))
$(call extra_program,examples/collectives,$(MPI_SOURCE),$$(MPI_LIBS))

# Debian's MPICH has only UCX, which does not connect through rdma_cm.
MPICH := $(CMF_BUILD)/mpich
$(MPICH)/bin/mpiexec:
	$(Q)micromamba create --yes --quiet --prefix $(MPICH) --override-channels \
		--channel conda-forge mpich libfabric

$(BUILD)/examples/collectives-mpich: $(MPI_SOURCE) | $(MPICH)/bin/mpiexec
	$(call announce,CC)
	$(Q)$(CC) $(CFLAGS) -I$(MPICH)/include -o $@ $< -L$(MPICH)/lib -Wl,-rpath,$(MPICH)/lib -lmpi

# Without micromamba, the tests skip what needs MPICH.
mpi-examples: $(BUILD)/examples/collectives \
	$(if $(shell command -v micromamba),$(BUILD)/examples/collectives-mpich)

.PHONY: mpi-examples
