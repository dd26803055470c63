# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# shellcheck shell=bash
# Source this in a guest. It makes both MPIs send everything by libfabric's verbs provider,
# which connects through rdma_cm, and nothing by shared memory or TCP.

export FI_PROVIDER='verbs;ofi_rxm' FI_VERBS_IFACE=$VM_NETDEV
export MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1
# Or MPICH would relay an all-to-all through other ranks, and leave most pairs unconnected.
export MPIR_CVAR_IALLTOALL_INTRA_ALGORITHM=sched_permuted_sendrecv
# Or MPICH would relay an all-to-all's short messages, and leave most pairs unconnected.
export MPIR_CVAR_ALLTOALL_SHORT_MSG_SIZE=0
export OMPI_MCA_pml=cm OMPI_MCA_mtl=ofi OMPI_MCA_btl=self
export OMPI_MCA_mtl_ofi_provider_include=$FI_PROVIDER

# The rest is only for a small guest. rxe has no completion queue as long as the default.
export FI_UNIVERSE_SIZE=256 FI_OFI_RXM_BUFFER_SIZE=1024
# A credit goes out after half this many messages, and one that arrives in MPI_Finalize()
# crashes libfabric. The example sends fewer on a connection.
export FI_OFI_RXM_MSG_RX_SIZE=64 FI_OFI_RXM_MSG_TX_SIZE=16
export FI_OFI_RXM_RX_SIZE=256 FI_OFI_RXM_TX_SIZE=256
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_hwloc_base_binding_policy=none
