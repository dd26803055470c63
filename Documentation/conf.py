# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""Sphinx's settings. "make docs" passes the version."""

import sys
from pathlib import Path

sys.dont_write_bytecode = True
sys.path.insert(0, str(Path(__file__).resolve().parent.parent / "tools/packaging"))

project = "ib_cm_filter"
extensions = ["kernel_doc_directive", "man_tables"]
highlight_language = "none"
# Options start with two hyphens, not with a dash.
smartquotes = False

html_show_copyright = False
html_theme_options = {"page_width": "1100px", "fixed_sidebar": True}

man_make_section_directory = True
man_pages = [
    ("man/cmfilter", "cmfilter", "share one RDMA port between processes", "", 1),
    ("man/ib_cm_filter", "ib_cm_filter", "route RDMA connection requests by private data", "", 4),
    ("man/libcmfilter", "libcmfilter", "C library for ib_cm_filter", "", 7),
]
