import json
import os
import shutil
import subprocess
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import milp_mech as mm
from tests.builders.people import people
from tests.builders.subsidy import COST, four_types, on_rows
from tests.command import run, saved
from tests.pages import ODD_NAMES, Page


@pytest.fixture(scope="module")
def private(tmp_path_factory):
    folder = tmp_path_factory.mktemp("unshared") / "my secrets"
    folder.mkdir()
    for seed in range(2):
        people(seed=seed).to_csv(folder / f"people{seed}.csv")
    saved(folder / "case.json", on_rows(str(folder / "people0.csv")))
    mm.solve(folder / "case.json").to_json(folder / "best.json")
    saved(folder / "none.json", {"mechanism": {}})
    return folder


@contextmanager
def tables_moved_here(folder):
    names = [shutil.move(table, table.name) for table in list(folder.glob("*.csv"))]
    try:
        yield
    finally:
        for name in names:
            shutil.copy(name, folder)


def without_timings(text):
    return json.loads(text, object_hook=lambda table: {k: v for k, v in table.items() if "seconds" not in k})


@pytest.mark.parametrize(
    "command",
    [
        "solve @case.json --set rule.threshold=0.55 --gap 1e-4",
        "solve @case.json --holdout 0.4 --resamples 3 --seed 2",
        "compare @case.json",
        "compare @case.json regression --jobs 1",
        f"evaluate @case.json @best.json --set {COST}=5.2",
        f"sweep @case.json --vary {COST}=5:6:2 --solution @best.json --jobs 1",
        "sweep @case.json --vary groups.all.population.file=@people0.csv,@people1.csv --jobs 1",
        "solve conference --set ownership.generate=30",
        "solve erm-loans",
        "evaluate lender @none.json --set agents.aware=0.5",
        "solve erm-loans --set cost.weights.*=0.2",
        "compare two-actions @case.json --jobs 1",
    ],
)
def test_a_report_names_no_folder_and_its_command_gives_the_same_answer(command, private):
    words = [word.replace("@", f"{private}{os.sep}") for word in command.split()]
    first = run(*words, "--json", "--report", "page.html")
    html = Path("page.html").read_text()
    page = Page(html)
    for text in (html, *page.files.values()):
        assert "secrets" not in text and private.parent.name not in text and Path.cwd().name not in text
    links = [own[key] for _, own in page.tags for key in ("src", "href") if key in own]
    assert any(link.startswith("data:image/png") for link in links)
    assert all(link.startswith("data:") for link in links)
    for name, text in page.files.items():
        Path(name).write_text(text)
    with tables_moved_here(private):
        again = run(*page.command, "--json", *["--jobs", 1] * ("--jobs" in words))
    assert without_timings(again.stdout) == without_timings(first.stdout.replace(f"{private}{os.sep}", ""))


def test_a_failure_names_no_folder(private):
    files = [str(private / name) for name in ("people0.csv", "absent/people.csv")]
    html = mm.sweep(private / "case.json", {"groups.all.population.file": files}, "optimal", jobs=1).to_html()
    assert "Failed" in html and "secrets" not in html and "absent" not in html


def test_rows_in_a_dataframe_stay_out_of_the_report():
    (text,) = Page(mm.solve(on_rows(people())).to_html()).files.values()
    assert "left out: DataFrame of 200 rows" in json.loads(text)["groups"]["all"]["population"]["file"]


@pytest.fixture(scope="module")
def odd():
    return mm.solve(four_types(ODD_NAMES))


def test_names_stay_text(odd):
    for html in (odd.to_html(), odd._repr_html_()):
        page = Page(html)
        assert set(ODD_NAMES) <= set(page.texts) and "b" not in dict(page.tags)
    from matplotlib import rc_context

    with rc_context({"svg.fonttype": "none"}):
        odd.plot("a.svg")
    titles = [text.partition(":")[0].strip() for text in Page(Path("a.svg").read_text()).texts]
    assert set(ODD_NAMES) <= set(titles)
    run("solve", saved(Path("odd.json"), four_types(ODD_NAMES)), "--output", "a.csv")
    assert list(pd.read_csv("a.csv").group) == ["<b>&", "'=1+1", "_$x^$"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_shows_names_as_text(odd, tmp_path):
    odd.to_html("page.html")
    flags = "headless disable-gpu disable-quic no-first-run disable-background-networking"
    flags += " disable-component-update disable-sync dump-dom"
    flags += " no-sandbox" * (hasattr(os, "geteuid") and os.geteuid() == 0)
    options = [f"--{flag}" for flag in (*flags.split(), f"user-data-dir={tmp_path / 'profile'}")]
    address = (tmp_path / "page.html").as_uri()
    page = Page(
        subprocess.run(["chromium", *options, address], capture_output=True, text=True, timeout=90).stdout
    )
    assert set(ODD_NAMES) <= set(page.texts) and "b" not in dict(page.tags) and "img" in dict(page.tags)


@pytest.mark.parametrize(
    "population", [{"x": [0, 1], "cdf": [0, 1]}, {"points": list(np.arange(0.005, 1, 0.01))}]
)
def test_the_areas_in_the_plot_are_the_shares_of_agents(population):
    # Those within 0.2 of the threshold study in full. The next 0.05 would pass the cap, and mix or game.
    result = mm.evaluate(four_types(population=population), {"all": mm.Offer({"study": 1}, cap=0.2)})
    areas = areas_of(result)
    assert areas["improve in full with study"] == pytest.approx(0.2)
    assert areas["accepted as they are"] == pytest.approx(0.5)
    assert sum(areas.values()) - 1 == pytest.approx(0.25)


def areas_of(result):
    data = {patch.get_label(): patch.get_data() for patch in result.plot().axes[0].patches}
    return {label: (top - bottom) @ np.diff(edges) for label, (top, edges, bottom) in data.items()}


def test_the_plot_shows_advice_only_where_it_is_obeyed():
    # Both actions cost 4, so those within 0.25 cheat if told to. Those farther off do nothing.
    instance = mm.load(four_types(population={"x": [0, 1], "cdf": [0, 1]}), {COST: 4})
    areas = areas_of(
        mm.evaluate(instance, {"all": mm.Offer(recommendation=[mm.Band((0.1, 0.4), ("cheat",))])})
    )
    assert areas["as advised, game with cheat"] == pytest.approx(0.15)
    assert areas["improve in full with study, unpaid"] == pytest.approx(0.1)


def test_curves_maps_and_frontiers_hold_the_table():
    sweep = mm.sweep("regression", {"design.max_subsidy": [0.3, 0.1, 0.2]}, "optimal", jobs=1)
    table = sweep.to_frame().sort_values("design.max_subsidy")
    assert (sweep.plot().axes[0].lines[0].get_xydata() == table[["design.max_subsidy", "objective"]]).all(
        axis=None
    )
    frontier = sweep.plot(x="subsidy", y="quality_gain").axes[0].lines[0]
    assert (frontier.get_xydata() == table[["subsidy", "quality_gain"]]).all(axis=None)
    with pytest.raises(mm.InputError, match="did you mean 'surplus'"):
        sweep.plot(y="surpus")
    grid = {COST: [5, 6], "rule.threshold": "0.4:0.7:7"}
    both = mm.sweep(four_types(), grid, solution={"all": mm.Offer({"study": 1})}, jobs=1)
    cells = both.plot(y="objective").axes[0].collections[0].get_array()
    assert cells.T.ravel().tolist() == list(both.to_frame().objective)


def test_an_answer_without_a_solution_has_a_report():
    limits = {"design.max_gap.dp": 0, "design.max_discount": 0.01, "groups.b.population.points": [0.0]}
    comparison = mm.compare(mm.load(four_types("ab"), limits))
    assert "Proved infeasible" in comparison.to_html()
