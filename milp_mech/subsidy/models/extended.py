"""A subsidy model with the user's changes, which are checked again on the figures that the game gives."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cached_property, partial

from pyomo.core import ConcreteModel, value

from milp_mech.core.settings import Settings
from milp_mech.core.tolerances import ADDED_ROW, SAME_FIGURE, TIE
from milp_mech.search.edits import Changes
from milp_mech.search.program import the_objective
from milp_mech.subsidy.data.figures import GAP_FIGURES
from milp_mech.subsidy.data.instance import SubsidyInstance
from milp_mech.subsidy.data.offers import Mechanism
from milp_mech.subsidy.game.limits import violations
from milp_mech.subsidy.game.play import Play, unaided
from milp_mech.subsidy.game.tolerance import Tolerance
from milp_mech.subsidy.models import designer
from milp_mech.subsidy.models.found import Found


@dataclass(frozen=True, eq=False)
class Extended:
    model: ConcreteModel
    changes: Changes

    @cached_property
    def keeps_proof(self) -> bool:
        """Whether the user only added rows on the named figures, which a search over all offers can take."""
        model, changes = self.model, self.changes
        named = [model.component(name) for name in ("figure", "lowest", "highest")]
        return not (changes.narrowed or changes.objective is not None) and all(
            any(variable.parent_component() is component for component in named)
            for variable in changes.variables
        )

    def violations(self, play: Play, rounding: float = TIE) -> Iterator[str]:
        """The game's, and then the changes that the play misses."""
        yield from violations(play, rounding)
        if not self.keeps_proof and self._differs_from(play):
            # Rows on a solved model's responses hold only if agents respond so.
            yield "the model's solution: agents respond otherwise when it is re-scored"
        if self.changes:
            yield from self.missed(play)

    def missed(self, play: Play) -> list[str]:
        """Put the play's figures into the model, and check the user's changes again."""
        model, design = self.model, play.instance.design
        values = [
            (variable, getattr(play.groups[g], name) or 0.0) for (g, name), variable in model.figure.items()
        ]
        for gap in model.gap:
            rates = [getattr(group, GAP_FIGURES[gap]) or 0.0 for group in play.groups]
            values += [(model.lowest[gap], min(rates)), (model.highest[gap], max(rates))]
        values += [(model.least[name], play.accounts.least[name]) for name in design.objective.reads_least]
        values.append((model.baseline_utility, play.unaided.accounts.utility))
        if not any(variable is model.tax for variable in self.changes.variables):
            values.append((model.tax, play.accounts.total["subsidy"] - design.funds))
        for variable, number in values:
            variable.set_value(number, skip_validation=True)
        return self.changes.missed(ADDED_ROW, partial(designer.unit, model))

    @property
    def value(self) -> float:
        """The model's objective at its variables' values, signed so that more is better."""
        objective = the_objective(self.model)
        return value(objective) * (-1 if objective.is_minimizing() else 1)

    def solve(
        self, instance: SubsidyInstance, settings: Settings, read: Callable[["Extended"], Mechanism]
    ) -> Found:
        """Hand the whole model to HiGHS. `read` gives the mechanism in its solution."""
        # The size of a user's own objective is not known.
        gap = Tolerance.of(instance, settings).sought(None) / 10 if self.changes.objective is None else 0.0
        if designer.solve(self.model, settings.clock, gap, mip_feasibility_tolerance=TIE).values is None:
            return Found(None)
        play = unaided(instance).under(read(self))
        return Found(play.mechanism, broken=tuple(self.violations(play)), aim=self.changes.aim())

    def _differs_from(self, play: Play) -> bool:
        return any(
            abs(variable.value - (getattr(play.groups[g], name) or 0.0))
            > SAME_FIGURE * designer.unit(self.model, variable)
            for (g, name), variable in self.model.figure.items()
        )
