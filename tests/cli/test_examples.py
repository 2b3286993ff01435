"""Starting from a bundled instance, and what `lender` must show."""

import runpy
import tomllib
from pathlib import Path

import pandas as pd
import pytest

import milp_mech as mm
from milp_mech.core.source import BUNDLE
from tests.command import contents, refusal, run
from tests.docs.manual import ROOT, blocks

LEAFLET = mm.Offer({"pay_off": 60, "course": 50}, cap=400)


@pytest.fixture(autouse=True)
def elsewhere(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def test_the_table_of_lender_is_what_its_script_writes():
    generated = runpy.run_path(str(BUNDLE / "make_lender.py"))["applicants"]()
    pd.testing.assert_frame_equal(generated, pd.read_csv(BUNDLE / "lender.csv"), check_dtype=False)


def test_the_tutorial_shows_the_bundled_instance():
    page = (ROOT / "docs/guides/tutorial.md").read_text(encoding="utf-8")
    (shown,) = [block.body for block in blocks(page) if block.language == "toml"]
    assert tomllib.loads(shown) == mm.load("lender").source.spec


def test_the_budget_and_the_cap_of_lender_both_bind():
    leaflet = mm.evaluate("lender", LEAFLET)
    higher = mm.evaluate("lender", mm.Offer(LEAFLET.discount, cap=450))
    assert not leaflet.violations and higher.objective > leaflet.objective
    assert [broken.partition(":")[0] for broken in higher.violations] == ["budget"]


def test_a_printed_or_copied_example_finds_its_table():
    Path("printed.toml").write_text(run("examples", "lender").stdout, encoding="utf-8")
    assert run("examples", "lender", "my/copy").exit_code == 0
    assert mm.load("my/copy/lender.toml").tables == (Path("my/copy/lender.csv").resolve(),)
    names = ("lender", "printed.toml", "my/copy/lender.toml")
    assert len({mm.evaluate(name, LEAFLET).objective for name in names}) == 1


def test_a_copy_replaces_nothing():
    Path("lender.csv").write_text("mine")
    assert "lender.csv: already exists" in refusal("examples", "lender", ".")
    assert "lender.csv" in refusal("examples", "fico", "lender.csv/inside")
    assert contents(Path()) == {Path("lender.csv"): b"mine"}
