"""What an installed copy holds."""

import os
import subprocess
import sys
import zipfile
from pathlib import Path

from hatchling.builders.wheel import WheelBuilder

from milp_mech.core.source import bundled

ROOT = Path(__file__).parents[1]


def test_the_wheel_is_typed_and_loads_every_bundled_instance_from_another_folder(tmp_path):
    (wheel,) = WheelBuilder(str(ROOT)).build(directory=str(tmp_path), versions=["standard"])
    with zipfile.ZipFile(wheel) as archive:
        archive.extractall(tmp_path / "site")
    assert (tmp_path / "site/milp_mech/py.typed").is_file()
    script = (
        "import milp_mech as m, milp_mech.core.source as s; [print(m.load(n).inputs[0]) for n in s.bundled()]"
    )
    done = subprocess.run(
        [sys.executable, "-c", script],
        cwd=tmp_path,
        env={**os.environ, "PYTHONPATH": str(tmp_path / "site")},
        capture_output=True,
        text=True,
        check=True,
    )
    package = tmp_path.resolve() / "site/milp_mech"
    assert done.stdout.splitlines() == [str(package / path.relative_to(ROOT)) for path in bundled().values()]
