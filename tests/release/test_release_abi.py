# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""What the release's header compiled into programs still holds for today's plugin."""

import os
import re
import shlex
from pathlib import Path

import pytest
from elftools.elf.elffile import ELFFile

from harness import ROOT, run
from harness.release import PLUGIN, needs_release, released

pytestmark = needs_release

PREFIX = "rte_pmd_efa_"
AGGREGATES = ("structure_type", "union_type", "enumeration_type")


def tag(die):
    return die.tag.removeprefix("DW_TAG_")


def attribute(die, name):
    found = die.attributes.get(f"DW_AT_{name}")
    return found and (found.value.decode() if isinstance(found.value, bytes) else found.value)


def type_of(die):
    """The type of an entry as text, with typedefs resolved. Qualifiers change no layout."""
    if "DW_AT_type" not in die.attributes:
        return "void"
    die = die.get_DIE_from_attribute("DW_AT_type")
    if tag(die) == "base_type" or tag(die) in AGGREGATES:
        return attribute(die, "name") or "unnamed"
    if tag(die) == "pointer_type":
        return f"{type_of(die)} *"
    if tag(die) == "array_type":
        return type_of(die) + "".join(f"[{length(rank)}]" for rank in die.iter_children())
    if tag(die) == "subroutine_type":
        return f"{type_of(die)} ({', '.join(map(type_of, die.iter_children()))})"
    return type_of(die)


def length(rank):
    last = attribute(rank, "upper_bound")
    return attribute(rank, "count") if last is None else last + 1


def exports(plugin):
    """Pairs of a function and its symbol version."""
    listing = run(["nm", "-D", "--defined-only", "--with-symbol-versions", plugin]).stdout
    return set(re.findall(r" T (\w+)@+(\w+)$", listing, re.MULTILINE))


class Interface:
    """What the compiler makes of the public header of a source tree."""

    def __init__(self, source, folder, functions, macros=None):
        cc = ["cc", f"-I{source}/drivers/efa", "-DALLOW_EXPERIMENTAL_API",
              *shlex.split(run(["pkg-config", "--cflags", "libdpdk"]).stdout)]
        text = "#include <rte_pmd_efa.h>\n#include <stdio.h>\n"
        if macros is None:
            run([*cc, "-E", "-dM", "-o", "macros", "-"], input=text, cwd=folder)
            macros = re.findall(rf"^#define ({PREFIX.upper()}\w+) \S",
                                (folder / "macros").read_text(), re.MULTILINE)
        text += "".join(f"__typeof__({name}) *type_of_{name};\n" for name in functions)
        text += "int main(void) {\n"
        for name in macros:
            text += (f'#ifdef {name}\nprintf(_Generic({name}, char *: "%s %s\\n", '
                     f'default: "%s %llu\\n"), "{name}", _Generic({name}, char *: {name}, '
                     f"default: (unsigned long long){name}));\n#endif\n")
        run([*cc, "-g", "-fno-eliminate-unused-debug-types", "-o", "probe", "-x", "c", "-"],
            input=text + "}\n", cwd=folder)

        self.macros = dict(line.split() for line in run([folder / "probe"]).stdout.splitlines())
        self.sizes, self.members, self.enumerators, self.functions = {}, {}, {}, {}
        with (folder / "probe").open("rb") as file:
            for unit in ELFFile(file).get_dwarf_info().iter_CUs():
                for die in unit.get_top_DIE().iter_children():
                    self._record(die, attribute(die, "name") or "")

    def _record(self, die, name):
        if name.startswith(f"type_of_{PREFIX}"):
            self.functions[name.removeprefix("type_of_")] = type_of(die)
        elif name.startswith(PREFIX) and tag(die) in AGGREGATES:
            self.sizes[name] = attribute(die, "byte_size"), attribute(die, "alignment")
            self._record_members(die, name, 0)

    def _record_members(self, die, owner, base):
        for child in die.iter_children():
            name = attribute(child, "name")
            offset = base + (attribute(child, "data_member_location") or 0)
            if tag(child) == "enumerator":
                self.enumerators[name] = attribute(child, "const_value")
            elif name is None:
                self._record_members(child.get_DIE_from_attribute("DW_AT_type"), owner, offset)
            # Reserved fields are there to be given a use.
            elif name != "reserved":
                self.members[f"{owner}.{name}"] = offset, type_of(child)


@pytest.fixture(scope="module")
def interfaces(tmp_path_factory):
    functions = [name for name, _ in exports(released().plugin)]
    header = (released().source / "drivers/efa/rte_pmd_efa.h").read_text()
    functions += re.findall(r"^static inline .*\n(\w+)\(", header, re.MULTILINE)
    old = Interface(released().source, tmp_path_factory.mktemp("release"), functions)
    return old, Interface(ROOT, tmp_path_factory.mktemp("today"), functions, old.macros)


@pytest.mark.parametrize("kind", ["sizes", "members", "enumerators", "macros", "functions"])
def test_the_header_is_compatible(interfaces, kind):
    old, new = (getattr(interface, kind) for interface in interfaces)
    assert old and {name: new.get(name) for name in old} == old


def test_every_function_is_exported_at_its_version():
    old = exports(released().plugin)
    assert old and old - exports(Path(os.environ["EFA_BUILD_DIR"], "drivers", PLUGIN)) == set()
