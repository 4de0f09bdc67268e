# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The code blocks of README.md and doc/, and the commands in them."""

import re
import shlex
import textwrap
from dataclasses import dataclass
from typing import Iterator

from .host import ROOT

PAGES = ["README.md", *sorted(f"doc/{path.name}" for path in (ROOT / "doc").glob("*.rst"))]

# A literal block names no language, so it may hold commands too.
SHELL_LANGUAGES = ("", "console", "sh", "bash", "shell")

_FENCED = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
_OPENER = re.compile(r" *\.\. (?:code-block|code|sourcecode):: *(\w*)|(?! *\.\. ).*::")


@dataclass(frozen=True)
class Block:
    page: str
    language: str
    text: str

    def commands(self) -> list[str]:
        """Each command as it is typed, with its further lines and its comment."""
        commands = []
        pending = ""
        for line in self.text.splitlines():
            pending += line
            if _is_unfinished(pending):
                pending += "\n"
            elif pending:
                commands.append(pending)
                pending = ""
        return commands + ([pending] if pending else [])


def _is_unfinished(command: str) -> bool:
    try:
        shlex.split(command, comments=True)
    except ValueError:
        return True
    return False


def _indent(line: str) -> int:
    return len(line) - len(line.lstrip())


def _indented_blocks(text: str) -> Iterator[tuple[str, str]]:
    lines = text.splitlines()
    while lines:
        opener = _OPENER.fullmatch(lines.pop(0))
        if opener is None:
            continue
        # A directive's options, up to the blank line.
        while lines and lines[0].lstrip().startswith(":"):
            lines.pop(0)
        depth = _indent(next(line for line in lines if line))
        body = []
        while lines and (not lines[0] or _indent(lines[0]) >= depth):
            body.append(lines.pop(0))
        yield opener[1] or "", "\n".join(body)


def read(page: str) -> str:
    return (ROOT / page).read_text()


def blocks(page: str) -> list[Block]:
    found = _FENCED.findall(read(page)) if page.endswith(".md") else _indented_blocks(read(page))
    return [Block(page, language, textwrap.dedent(text).strip("\n")) for language, text in found]


def block_with(page: str, words: str) -> str:
    """The text of the page's only block that has these words."""
    text, = (block.text for block in blocks(page) if words in block.text)
    return text


def section(page: str, title: str) -> str:
    """The text below a heading of a reStructuredText page, up to the next of the same rank."""
    match = re.search(rf"^{re.escape(title)}\n([-~])\1+\n(.*?)(?=^[^\n]+\n(?:\1{{3,}}|---+)$|\Z)",
                      read(page), re.MULTILINE | re.DOTALL)
    assert match, f"{page} has no section '{title}'"
    return match[2]


def table_rows(text: str) -> list[list[str]]:
    """The cells of the list-table in a text, less its heading."""
    rows = re.split(r"^ +\* - ", text, flags=re.MULTILINE)[2:]
    return [[" ".join(cell.split()) for cell in re.split(r"\n +-(?: |$)", row.split("\n\n")[0])]
            for row in rows]
