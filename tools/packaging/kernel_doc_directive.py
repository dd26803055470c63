# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
# mypy: allow-subclassing-any
"""A Sphinx directive that inserts the kernel-doc comments of source files.

    .. kernel-doc:: PATTERN     every function and type
       :doc: TITLE              instead, the text of that DOC: comment
"""

import subprocess
from pathlib import Path
from typing import Any

from docutils.parsers.rst import Directive, directives  # type: ignore[import]

PACKAGING = Path(__file__).resolve().parent
TOP = PACKAGING.parent.parent


class KernelDoc(Directive):
    required_arguments = 1
    option_spec = {"doc": directives.unchanged_required}

    def run(self) -> list[Any]:
        files = [file for file in sorted(TOP.glob(self.arguments[0])) if "/**" in file.read_text()]
        title = self.options.get("doc")
        selection = ["-function", title] if title else ["-no-doc-sections"]
        result = subprocess.run([PACKAGING / "kernel-doc", "-rst", *selection, *files],
                                capture_output=True, text=True, check=False)
        if result.returncode or not result.stdout or "warning:" in result.stderr.lower():
            raise self.error(f"kernel-doc: {result.stderr or 'no such comment'}")
        self.state_machine.insert_input(result.stdout.expandtabs().splitlines(), self.arguments[0])
        return []


def setup(app: Any) -> dict[str, bool]:
    app.add_directive("kernel-doc", KernelDoc)
    return {"parallel_read_safe": True}
