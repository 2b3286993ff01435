"""The library inside other programs: a shell, threads, and Ctrl-C."""

import json
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest

import milp_mech as mm
from milp_mech.cli import main
from milp_mech.core.settings import Clock
from tests.command import QUICK


def python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def test_help_imports_no_heavy_library():
    done = python(f"""
import sys
from milp_mech.cli import main
for words in [[], *([name] for name in {list(main.commands)})]:
    main([*words, "--help"], standalone_mode=False)
print(sorted({{"numpy", "pandas", "pyomo", "scipy", "matplotlib", "highspy"}} & set(sys.modules)))
""")
    assert done.stdout.count("Usage:") == len(main.commands) + 1
    assert done.stdout.endswith("[]\n")


def test_every_public_name_loads():
    assert [name for name in mm.__all__ if getattr(mm, name).__name__ != name] == []


def test_threads_that_start_together_get_the_answers_of_one():
    """In a new process, so that the threads also race through the lazy imports."""
    done = python(f"""
import json
from concurrent.futures import ThreadPoolExecutor
import milp_mech as mm
with ThreadPoolExecutor(8) as pool:
    print(json.dumps(list(pool.map(lambda name: mm.solve(name).to_json(), {QUICK * 2}))))
""")
    assert done.stderr == ""
    assert json.loads(done.stdout) == [mm.solve(name).to_json() for name in QUICK] * 2


def test_threads_may_share_an_instance():
    instance = mm.load("conference")
    with ThreadPoolExecutor(3) as pool:
        found = set(pool.map(lambda _: mm.solve(instance).to_json(), range(3)))
    assert found == {mm.solve("conference").to_json()}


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


def test_a_second_ctrl_c_aborts_and_the_hosts_handler_returns():
    def hosts(*_):
        pytest.fail("the host was interrupted")

    before, clock = signal.signal(signal.SIGINT, hosts), Clock()
    try:
        with pytest.raises(KeyboardInterrupt), clock.catching_interrupts():
            signal.raise_signal(signal.SIGINT)
            stopped = clock.expired
            signal.raise_signal(signal.SIGINT)
        assert stopped and signal.getsignal(signal.SIGINT) is hosts
    finally:
        signal.signal(signal.SIGINT, before)
