"""Running the command in this process, and the files of the first release."""

from pathlib import Path

from click.testing import CliRunner

from milp_mech.cli import main

RELEASED = Path(__file__).parent / "core" / "formats" / "1"
FAMILIES = ("classification", "regression", "erm", "partition")
QUICK = ("fico", "regression", "erm-loans", "conference")


def run(*words):
    """A traceback fails the test."""
    return CliRunner().invoke(main, list(map(str, words)), catch_exceptions=False)


def refusal(*words):
    done = run(*words)
    assert (done.exit_code, done.stdout) == (2, "")
    return done.stderr
