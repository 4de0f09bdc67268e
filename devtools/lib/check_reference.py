# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""Name what has no description in a folder of Doxygen's XML, and fail if there is any.

Doxygen's own warnings miss enumerators, members of unnamed unions, and tags with no text.
"""

import sys
from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, parse


def has_text(element: Element, path: str) -> bool:
    return any("".join(found.itertext()).strip() for found in element.iterfind(path))


def undescribed(item: Element) -> Iterator[str]:
    name = item.findtext("name") or item.findtext("compoundname") or ""
    if not has_text(item, "briefdescription") and not has_text(item, "detaileddescription"):
        yield name
    if item.get("kind") != "function":
        return
    described = {entry.findtext(".//parametername") for entry in item.iter("parameteritem")
                 if has_text(entry, "parameterdescription")}
    for parameter in item.iterfind("param/declname"):
        if parameter.text not in described:
            yield f"parameter {parameter.text} of {name}"
    if item.findtext("type") != "void" and not has_text(item, ".//simplesect[@kind='return']"):
        yield f"the result of {name}"


def main() -> None:
    items = [item for file in sorted(Path(sys.argv[1]).glob("*.xml")) for item in parse(file).iter()
             if item.tag in ("memberdef", "enumvalue") or
             item.tag == "compounddef" and item.get("kind") in ("struct", "union")]
    missing = [what for item in items for what in undescribed(item)] if items else ["everything"]
    if missing:
        sys.exit("\n".join(f"rte_pmd_efa.h: {what} lacks a description" for what in missing))


if __name__ == "__main__":
    main()
