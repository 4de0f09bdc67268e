# SPDX-License-Identifier: BSD-3-Clause
# Copyright(c) 2026 The dpdk-efa authors

"""The manual's tables and names, against the code. Xstats and the tool's options are checked
beside their own tests."""

import re

import pytest

from harness import ROOT, manual, run

GLOSSARY = "doc/glossary.rst"
NIC_GUIDE = "doc/nic.rst"
SIMULATOR_GUIDE = "doc/simulator.rst"

# In the troubleshooting table, but not messages of the driver.
OTHERS_WORDS = {"No software portal resource left", "oerrors"}


def sources(folder):
    return "".join(path.read_text() for path in sorted((ROOT / folder).rglob("*.[ch]")))


def names_in_arrays(folder, *arrays):
    """The strings that begin the entries of these C arrays."""
    names = set()
    for array in arrays:
        bodies = re.findall(rf"\b{array}\[\] = {{(.*?)}};", sources(folder), re.DOTALL)
        assert bodies, f"{folder} has no array called {array}"
        names.update(re.findall(r'{"([\w-]+)",', "".join(bodies)))
    return names


def literals(text):
    return re.findall(r"``(.+?)``", text)


def terms(text):
    """What a definition list defines, less any value."""
    lines = re.findall(r"^(``.*``)\n   \S", text, re.MULTILINE)
    return {re.match(r"[\w-]+", term)[0] for line in lines for term in literals(line)}


def test_every_devarg_is_listed_with_its_default():
    rows = manual.table_rows(manual.section(NIC_GUIDE, "Device arguments"))
    listed = {argument.strip("`").split("=")[0]: default.strip("`")
              for argument, default, _ in rows}
    assert listed.keys() == names_in_arrays("drivers/efa", "keys")
    assert listed == dict(line.split("=") for line in run(["test-manual-defaults"]).stdout.split())


def test_troubleshooting_quotes_the_driver():
    code = re.sub(r"/\*.*?\*/", "", sources("drivers/efa"), flags=re.DOTALL)
    strings = re.findall(r'"((?:[^"\\\n]|\\.)*)"', re.sub(r'"\s*\n\s*"', "", code))
    quoted = {message for symptom, _ in manual.table_rows(manual.section(NIC_GUIDE,
                                                                         "Troubleshooting"))
              for message in literals(symptom)}
    # An argument is written in capitals, as in "it is bound to DRIVER".
    missing = {message for message in quoted
               if not any(re.sub(r"\bDRIVER\b", "%s", message) in text for text in strings)}
    assert missing == OTHERS_WORDS


def test_every_fault_of_the_simulator_is_listed():
    text = manual.section(SIMULATOR_GUIDE, "Faults")
    limits = re.search(r"^``NAME=N``\n(.*?)\n\n", text, re.MULTILINE | re.DOTALL)[1]
    assert terms(text) - {"NAME"} | set(literals(limits)) == \
        names_in_arrays("devtools/efa-sim", "settings", "limits", "actions", "faults")


@pytest.mark.simulator
def test_every_option_and_query_of_the_simulator_is_listed():
    usage = run(["efa-sim", "--help"]).stdout
    assert terms(manual.section(SIMULATOR_GUIDE, "Options")) == \
        set(re.findall(r"^  (--[\w-]+)", usage, re.MULTILINE))
    assert terms(manual.section(SIMULATOR_GUIDE, "Queries")) == \
        set(re.findall(r"(?::|,) (\w+)", re.search(r"^Queries.*", usage, re.MULTILINE)[0]))


def test_names_of_the_api_exist():
    def names(text):
        return set(re.findall(r"\brte_pmd_efa_\w+", text, re.IGNORECASE))

    cited = names("".join(map(manual.read, manual.PAGES)))
    assert cited and cited - names((ROOT / "drivers/efa/rte_pmd_efa.h").read_text()) == set()


def test_readme_links_every_page():
    links = set(re.findall(r"\]\((?!https?:)([^)#]+)", manual.read("README.md")))
    assert [link for link in links if not (ROOT / link).exists()] == []
    assert set(manual.PAGES) - links == {"README.md", "doc/index.rst"}


def test_glossary_has_the_terms_of_rdma_and_each_is_used():
    defined = {term.lower() for term in
               re.findall(r"^   (\w.*)\n      \S", manual.read(GLOSSARY), re.MULTILINE)}
    assert defined >= {"srd", "gid", "queue pair", "qkey", "immediate", "address handle", "stream",
                       "grant"}
    pages = "".join(manual.read(page) for page in manual.PAGES if page != GLOSSARY)
    assert defined == {" ".join(term.lower().split())
                       for term in re.findall(r":term:`(?:[^`<]*<)?([^`>]+)>?`", pages)}


def test_index_and_readme_list_the_pages_in_the_same_two_parts():
    in_index = [re.findall(r"^   (\w+)$", part, re.MULTILINE)
                for part in manual.read("doc/index.rst").split(".. toctree::")[1:]]
    tables = manual.read("README.md").split("## Manual")[1].split("|---|---|")[1:]
    assert len(in_index) == 2
    assert in_index == [re.findall(r"\(doc/(\w+)\.rst\)", table) for table in tables]


def test_files_and_functions_of_the_architecture_exist():
    text = manual.read("doc/architecture.rst")
    files = set(re.findall(r"\b(?:\w+/)*(?:rte_pmd_)?efa[\w*]*\.[ch]\b", text))
    assert files and [name for name in files if not any((ROOT / "drivers/efa").rglob(name))] == []
    functions = set(re.findall(r"``(efa_\w+)\(\)``", text))
    defined = set(re.findall(r"^(\w+)\(", sources("drivers/efa"), re.MULTILINE))
    assert functions and functions - defined == set()
