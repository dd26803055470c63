# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# For runtimes that know the Container Device Interface:
#   podman run --device cmfilter/device=all ...
cdiVersion: "0.3.0"
kind: cmfilter/device
devices:
  - name: all
    containerEdits:
      deviceNodes:
        - path: /dev/infiniband/cm_filter
