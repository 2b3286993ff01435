"""The command as a process: its start, its console and Ctrl-C."""

import json
import os
import subprocess
import sys

import pytest

import milp_mech as mm
from milp_mech.cli import main
from tests.command import QUICK, python, run


def test_help_imports_no_heavy_library():
    done = python(f"""
import sys
from milp_mech.cli import main
for words in [[], *([name] for name in {list(main.commands)})]:
    main([*words, "--help"], standalone_mode=False)
print(sorted({{"numpy", "pandas", "pyomo", "scipy", "matplotlib", "highspy", "joblib"}} & set(sys.modules)))
""")
    assert done.stdout.count("Usage:") == len(main.commands) + 1
    assert done.stdout.endswith("[]\n")


@pytest.mark.parametrize(
    ("problem", "options"),
    [
        ("erm", {"rows": 600, "features": 12}),
        ("classification", {"groups": 3, "objective": "efficiency"}),
    ],
)
def test_ctrl_c_on_the_command_saves_the_best_so_far(tmp_path, problem, options):
    instance, output = mm.random_instance(problem, 0, **options), tmp_path / "result.json"
    (tmp_path / "hard.json").write_text(json.dumps(instance.source.spec))
    # The signal comes with the first report of progress, so no timing decides the test.
    script = """
import signal, sys
from contextlib import nullcontext
from milp_mech.cli import main, solving
signal.signal(signal.SIGINT, signal.default_int_handler)
once = iter([signal.SIGINT])
solving.progress_line = lambda: nullcontext(lambda *_: [signal.raise_signal(number) for number in once])
main(sys.argv[1:])
"""
    done = python(script, "solve", tmp_path / "hard.json", "--gap=0", "--output", output)
    saved = json.loads(output.read_text())
    assert (done.returncode, done.stderr, saved["status"]) == (0, "", "interrupted")
    assert mm.evaluate(instance, output).objective == pytest.approx(saved["objective"])


def test_a_name_outside_the_encoding_of_the_console_is_escaped(tmp_path):
    spec = {"problem": "partition", "ownership": {"items": {"a": ["Łukasz", "Zoë"], "b": ["Łukasz", "Zoë"]}}}
    (tmp_path / "venue.json").write_text(json.dumps(spec))
    command = [sys.executable, "-m", "milp_mech", "solve", tmp_path / "venue.json"]
    printed = subprocess.check_output(command, env={**os.environ, "PYTHONIOENCODING": "cp1252"})
    assert "Zoë, \\u0141ukasz" in printed.decode("cp1252")


def test_the_same_input_gives_the_same_bytes_in_another_process():
    script = f"import milp_mech as mm\nfor name in {QUICK}: print(mm.solve(name).to_json())"
    other = subprocess.run(
        [sys.executable, "-c", script],
        env={**os.environ, "PYTHONHASHSEED": "7"},
        capture_output=True,
        text=True,
        check=True,
    )
    assert other.stdout == "".join(run("solve", name, "--json").stdout for name in QUICK)
