"""A digest of a user's method that is the same in every process, which its pickle is not."""

import hashlib
import io
from types import CodeType
from typing import Any

import cloudpickle


def fingerprint(value: Any, enclosing: tuple[int, ...] = ()) -> str:
    """`enclosing` has the ids of the sets that hold `value`, to which it may refer back."""
    stream = io.BytesIO()
    _SteadyPickler(stream, enclosing).dump(value)
    return hashlib.sha256(stream.getvalue()).hexdigest()


class _SteadyPickler(cloudpickle.Pickler):
    """Leaves out what differs from run to run. What it writes cannot be loaded."""

    def __init__(self, stream: io.BytesIO, enclosing: tuple[int, ...]) -> None:
        super().__init__(stream)
        self._enclosing = enclosing

    def persistent_id(self, value: Any) -> Any:
        if type(value) is str:  # by content, whether or not equal strings are one object
            return value.encode(errors="surrogatepass")
        if not isinstance(value, set | frozenset):
            return None
        if id(value) in self._enclosing:
            return self._enclosing.index(id(value))
        members = sorted(fingerprint(member, (*self._enclosing, id(value))) for member in value)
        return [type(value), members, getattr(value, "__dict__", None)]

    def reducer_override(self, value: Any) -> Any:
        if isinstance(value, CodeType):  # a notebook's cells get new file names in each kernel
            return self.dispatch_table[CodeType](value.replace(co_filename=""))
        reduced = super().reducer_override(value)
        if isinstance(value, type) and reduced is not NotImplemented and len(reduced) > 2:
            # cloudpickle gives a script's class a random id, among the arguments that rebuild it.
            members = {name: own.value for name, own in getattr(value, "__members__", {}).items()}
            return (reduced[0], (type(value), value.__qualname__, value.__bases__, members), *reduced[2:])
        return reduced
