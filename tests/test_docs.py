"""Each page's Python blocks run in order, and so do its `shortlist` commands."""

import re
import shlex
import shutil

import matplotlib.pyplot as plt
import pytest

from shortlist.cli.main import main

from .conftest import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
BLOCK = re.compile(r"^```(\w+)\n(.*?)^```", re.MULTILINE | re.DOTALL)


def is_shown_by(shown, printed):
    """Line for line and word for word. A line of three dots stands for any lines."""
    lines = [" ".join(line.split()) for line in shown.splitlines() if line.strip()]
    pattern = "".join(r"(.*\n)*" if line == "..." else re.escape(line + "\n") for line in lines)
    whole = "".join(" ".join(line.split()) + "\n" for line in printed.splitlines() if line.strip())
    return bool(re.fullmatch(pattern, whole))


@pytest.mark.parametrize("printed", ["a b\nc d e\n", "a\nb\nc d\n", "x\na b\nc d\n", "a b\n"])
def test_output_must_match_whole_lines(printed):
    assert is_shown_by("a b\n...\nc d", "a  b\nx\n\nc d\n")
    assert not is_shown_by("a b\n...\nc d", printed)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_blocks_run_and_print_what_is_shown(page, tmp_path, monkeypatch, capsys):
    shutil.copytree(ROOT / "examples", tmp_path / "examples")
    monkeypatch.chdir(tmp_path)
    plt.switch_backend("agg")
    names, printed = {}, ""
    for language, code in BLOCK.findall(page.read_text(encoding="utf-8")):
        if language == "python":
            exec(code, names)
        for line in code.replace("\\\n", "").splitlines() if language == "sh" else ():
            if line.startswith("shortlist "):
                assert main(shlex.split(line, comments=True)[1:]) == 0
        if language == "output":
            assert is_shown_by(code, printed), printed
        printed = capsys.readouterr().out
    plt.close("all")


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []
