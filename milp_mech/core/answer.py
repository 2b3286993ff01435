"""What every answer can do, once it has words, JSON and a picture."""

import json
from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path
from typing import Any, Self

from milp_mech.core.files import HTML, JSON, write_text
from milp_mech.core.memo import Memo
from milp_mech.core.plotting import new_figure, save_figure
from milp_mech.core.provenance import Recipe
from milp_mech.core.text import Block, as_html, render
from milp_mech.core.types import Figure


class Presentable(ABC):
    """Words, JSON and a picture."""

    @property
    @abstractmethod
    def inputs(self) -> tuple[Path, ...]:
        """The files that no output may overwrite."""

    @abstractmethod
    def text_blocks(self) -> list[Block]: ...

    @abstractmethod
    def to_dict(self) -> dict[str, Any]: ...

    @abstractmethod
    def draw(self, figure: Figure) -> None: ...

    def to_json(self, path: Path | str | None = None) -> str:
        text = json.dumps(self.to_dict(), indent=1, allow_nan=False)
        if path is not None:
            write_text(path, text + "\n", self.inputs, JSON)
        return text

    def plot(self, path: Path | str | None = None) -> Figure:
        figure = new_figure()
        self.draw(figure)
        return save_figure(figure, path, self.inputs)

    def __str__(self) -> str:
        return render(self.text_blocks())

    __repr__ = __str__


class Answer(Presentable):
    """It also makes a report, and shows no person in a notebook."""

    @property
    @abstractmethod
    def title(self) -> str: ...

    @abstractmethod
    def recipe(self) -> Recipe: ...

    def anonymous(self) -> Self:
        """A copy whose words and pictures show no person. Its JSON and its table may still do so."""
        return self

    def memo(self) -> Memo | None:
        """The report, where it is laid out for a decision. Otherwise it has the words and the pictures."""
        return None

    def pictures(self) -> list[Figure]:
        """Those of a report that is no memo."""
        return [self.plot()]

    def to_html(
        self,
        path: Path | str | None = None,
        *,
        figures: Sequence[Figure] | None = None,
        options: Sequence[str] = (),
        show_people: bool = False,
    ) -> str:
        """A self-contained report, which holds no personal data unless `show_people` is set.

        `options` join the command that it gives for running it again.
        """
        from milp_mech.core.report import memo_body, page, plain_body

        answer = self if show_people else self.anonymous()
        memo, recipe = answer.memo(), answer.recipe()
        if memo is None:
            shown = answer.pictures() if figures is None else figures
            title, body = answer.title, plain_body(answer.title, answer.text_blocks(), shown, recipe)
        else:
            title, body = memo.title, memo_body(memo, figures, recipe)
        text = page(title, body, recipe, options, show_people)
        if path is not None:
            write_text(path, text, self.inputs, HTML)
        return text

    def _repr_html_(self) -> str:
        # A notebook saves what it shows, and is passed on as a report is.
        words = as_html(self.anonymous().text_blocks())
        # The classes keep MathJax from reading a user's dollar signs.
        return f'<div class="tex2jax_ignore mathjax_ignore">{words}</div>'

    def __repr__(self) -> str:
        return str(self.anonymous())
