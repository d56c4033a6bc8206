"""The committed leaderboards are whole, open as today's do, and can be published."""

import hashlib
import json
import re

import pytest

from tests.support import ROOT

FOLDERS = sorted((ROOT / "results/leaderboards").iterdir())


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_leaderboard_opens_with_its_recommendation_and_names_no_absolute_path(folder):
    page = (folder / "leaderboard.md").read_text(encoding="utf-8")
    facts = (folder / "leaderboard.json").read_text(encoding="utf-8")
    opening = page.partition("\n## ")[0]
    for words in (f"**Use {json.loads(facts)['recommended']}.**", "How sure:", "Cost:", "ensembles predict runs/"):
        assert words in opening
    assert not re.search(r"""[\s="']/\w""", page + facts)
    assert all((folder / figure).is_file() for figure in re.findall(r"\]\((\S+\.png)\)", page))


@pytest.mark.parametrize("folder", FOLDERS, ids=lambda folder: folder.name)
def test_a_leaderboards_files_are_in_its_ledger_so_that_compare_can_replace_them(folder):
    ledger = (folder / ".ensembles/leaderboard.sha256").read_text(encoding="utf-8")
    for file in folder.glob("*.*"):
        if file.is_file():
            checksum = hashlib.sha256(file.read_bytes().replace(b"\r\n", b"\n")).hexdigest()
            assert f"{checksum}  {file.name}" in ledger
