# SPDX-License-Identifier: GPL-2.0 OR Linux-OpenIB
"""A Sphinx extension: in manual pages, tables become lists, which suit a terminal better."""

from typing import Any

from docutils import nodes  # type: ignore[import]


def as_item(row: Any) -> Any:
    first, *others = row.children
    term = nodes.term("", "", *(part for paragraph in first for part in paragraph.children))
    definition = nodes.definition("", *(part for cell in others for part in cell.children))
    return nodes.definition_list_item("", term, definition)


def replace_tables(app: Any, document: Any, name: str) -> None:
    if app.builder.format != "man":
        return
    for table in list(document.findall(nodes.table)):
        rows = table.next_node(nodes.tbody).children
        table.replace_self(nodes.definition_list("", *map(as_item, rows)))


def setup(app: Any) -> dict[str, bool]:
    app.connect("doctree-resolved", replace_tables)
    return {"parallel_read_safe": True}
