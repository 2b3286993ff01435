"""Running the command in this process or a script in another, and the files of the first release."""

import json
import subprocess
import sys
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


def saved(path, data):
    path.write_text(json.dumps(data))
    return path


def python(script, *arguments):
    command = [sys.executable, "-c", script, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, timeout=120)


def contents(folder):
    return {path: path.is_file() and path.read_bytes() for path in folder.rglob("*")}
