"""The command that solves an instance again, with the user's changes and some more."""

import shlex
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from milp_mech.core.errors import InputError
from milp_mech.core.instance import Instance
from milp_mech.core.privacy import without_people
from milp_mech.core.provenance import LEFT_OUT, as_toml, paths_hidden
from milp_mech.core.source import Source, bundled, key_paths, leaves, parts_of
from milp_mech.core.text import Command

UNCERTAIN_COSTS = "uncertainty.costs"  # what `--uncertainty` sets


def solve_command(instance: Instance, changes: Mapping[str, Any], *, private: bool) -> Command:
    """In Python, where no command line can give the instance. A `private` one names no folder or person."""
    source = instance.source
    kept = [key for key in source.overridden if not any(f"{key}.".startswith(f"{new}.") for new in changes)]
    values = {key: _value(instance, key, private) for key in kept} | dict(changes)
    if source.path is None or any(leaf is None for leaf in leaves(values)) or LEFT_OUT in as_toml(values):
        further = f", {dict(changes)}" if changes else ""
        return Command(f"mm.solve(mm.load(instance{further}))")
    words = ["milp-mech", "solve", _name(source, source.path, private)]
    for key, value in values.items():
        is_share = key == UNCERTAIN_COSTS and isinstance(value, float)
        words += ["--uncertainty", str(value)] if is_share else ["--set", f"{key}={as_toml(value)}"]
    return Command(shlex.join(words))


def _name(source: Source, path: Path, private: bool) -> str:
    original = bundled().get(source.name)
    if original is not None and original.resolve() == path:
        return source.name
    if private or path.parent == Path.cwd().resolve():
        return f"./{path.name}" if path.name.startswith("-") else path.name
    return str(path)


def _value(instance: Instance, key: str, private: bool) -> Any:
    """None where a later change, or the reader, took the key's place."""
    try:
        path, *_ = key_paths(instance.source.spec, key)
    except InputError:
        return None
    value: Any = instance.source.spec
    for part in path:
        value = parts_of(value).get(part)
    if private:
        return without_people(paths_hidden(value, instance.source.folder, instance.tables, key), path)
    return value
