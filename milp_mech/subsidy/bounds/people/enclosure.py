"""Enclosing cells: what the kernel is given, and how its sums become bounds on a block's figures."""

from collections.abc import Callable

import numpy as np

from milp_mech.core.settings import Clock
from milp_mech.core.threads import THREADS, on_threads
from milp_mech.core.tolerances import ROUNDING, TINY
from milp_mech.core.types import Floats, Indices
from milp_mech.subsidy.bounds.people.boxes import OfferSpace
from milp_mech.subsidy.bounds.people.cells import PeopleCells
from milp_mech.subsidy.bounds.people.kernel import records
from milp_mech.subsidy.bounds.people.kernel.cells import enclose, scratch
from milp_mech.subsidy.bounds.people.readout import Readout
from milp_mech.subsidy.bounds.people.tables import SHARED_RATES, Tables

# One call of the kernel takes about this many entries, and at most this many sums.
_ENTRIES, _SUMS = 150_000, 4000
# Less than one call is still shared among the threads, down to this share of one.
_WORTH_THREADS = 0.05
# The lists of the open cells may hold about this many entries, of four bytes each.
_MOST_HELD = 60_000_000
# A slice of a density is thin enough once its error is this share of the allowance, or less of the cell's.
_THIN = 0.05
# A figure's error counts for this share of the highest price, whatever its own.
FAINT = 0.01


class Encloser:
    def __init__(
        self, space: OfferSpace, tables: Tables, readout: Readout, allowance: Callable[[], float]
    ) -> None:
        """`allowance` is the error, in any figure, that may be left for good."""
        self.space, self.tables, self.readout, self.allowance = space, tables, readout, allowance
        self.sums, self.held = np.zeros((tables.parts, len(tables.sums)), records.SUM), 0
        rates = np.array([SHARED_RATES.get(name, (0, 0, 0)) for name in tables.sums])
        self.sums["of_paid"], self.sums["of_take_up"], self.sums["of_cost"] = rates.T

    def root(self) -> PeopleCells:
        return PeopleCells.unknown(
            self.space.whole(), self.tables.codes, len(self.readout.is_plain), *self.sums.shape
        )

    def at_prices(self, cells: PeopleCells, prices: Floats) -> PeopleCells:
        cells.prices = np.broadcast_to(prices, cells.prices.shape).copy()
        found = self.enclosed(cells, Clock())
        assert found is not None
        return found

    def enclosed(self, cells: PeopleCells, clock: Clock) -> PeopleCells | None:
        """Each at its own prices. None if time ran out first."""
        work = np.cumsum(np.maximum(cells.sizes / _ENTRIES, self.sums.size / _SUMS))
        if len(work) and _WORTH_THREADS < work[-1] < THREADS:
            work *= THREADS * (1 - ROUNDING) / work[-1]
        batches = np.split(np.arange(len(cells)), np.flatnonzero(np.diff(work.astype(int))) + 1)

        def run(batch: Indices) -> PeopleCells | None:
            return None if clock.expired else self._enclosed(cells.take(batch))

        parts = on_threads(run, batches)
        return None if None in parts else PeopleCells.joined([part for part in parts if part is not None])

    def _enclosed(self, cells: PeopleCells) -> PeopleCells:
        sizes, width = cells.sizes, len(self.space.low)
        codes, stops = np.concatenate([self.tables.codes[:0], *cells.codes]), np.cumsum(sizes)
        starts, sums, found = stops - sizes, self._priced_sums(cells), np.zeros(len(cells), records.FOUND)
        found["layers"] = -np.inf
        flat, boxes = sums.reshape(len(cells), self.sums.size), self._boxes(cells)
        copies = self._copies(cells, flat["price"])
        enclose(
            self.tables.arrays,
            scratch(self.tables.most_ways),
            (codes, starts, stops),
            boxes,
            copies,
            sums,
            found,
        )

        settled = cells.settled + _from_origin(flat["settled"], cells.middle)
        cells.top, cells.layers = found["top"].copy(), found["layers"][:, :width].copy()
        cells.best, cells.stride = found["best"][:, :width].copy(), boxes["stride"][:, :width].copy()
        cells.doubt = copies["doubt"][np.arange(len(cells)), found["least"]]
        cells.blame = _blame(copies, cells)
        cells.plane = _most_shared(boxes["votes"], cells.middle, found["doubtful"])
        cells.thickness, cells.is_layer[:] = found["thickness"].copy(), False
        cells.heaviest = np.column_stack([found["heaviest"], found["code"]])
        self._read(cells, settled + _from_origin(flat["decided"], cells.middle), flat)
        # A list that is not much shorter than the inherited one is not worth its memory.
        share = 1.0 if self.tables.has_slices else np.clip(1 - self.held / _MOST_HELD, 0.02, 0.85)
        for c in np.flatnonzero(stops - starts <= sizes * share):
            cells.codes[c], cells.settled[c] = codes[starts[c] : stops[c]].copy(), settled[c]
            cells.mass[c] = found["mass"][c]
        return cells

    def _copies(self, cells: PeopleCells, prices: Floats) -> np.ndarray:
        """With what is known before the kernel looks. These prices are of the sums."""
        readout, width = self.readout, len(self.space.low)
        copies = np.zeros((len(cells), readout.copies), records.COPY)
        shape = (*copies.shape, self.sums.size // readout.copies)
        prices, settled = prices.reshape(shape), cells.settled.reshape(*shape, width + 2)
        before, plain = np.einsum("ncs,ncsd->ncd", prices, settled), cells.prices * readout.is_plain
        copies["tilt"][:, :, :width] = before[:, :, :width]
        base = np.einsum("ncd,nd->nc", before[:, :, :width], cells.middle) + before[:, :, width]
        base += (np.abs(prices) * settled[..., -1]).sum(axis=2)
        copies["base"] = base + plain @ readout.offset.T + np.abs(plain) @ readout.error.T
        return copies

    def note_memory(self, cells: PeopleCells) -> None:
        self.held = sum({id(codes): len(codes) for codes in cells.codes}.values())

    def _boxes(self, cells: PeopleCells) -> np.ndarray:
        boxes, instance, width = np.zeros(len(cells), records.BOX), self.space.instance, len(self.space.low)
        for name in ("low", "high", "middle", "half"):
            boxes[name][:, :width] = getattr(cells, name)
        boxes["cuts"][:, :, : width + 1], boxes["cut_count"] = cells.cuts, cells.cuts.any(axis=2).sum(axis=1)
        boxes["actions"], boxes["power"] = width - 2, instance.cost_power
        thin = _THIN * np.maximum(self.allowance() * np.abs(cells.prices).sum(axis=1), cells.doubt / 20)
        boxes["least_error"] = np.where(cells.doubt > 0, thin, np.inf)
        boxes["pays_cap"], boxes["advice"] = instance.design.terms.pays_cap, instance.takes_advice
        boxes["has_fixed_discounts"] = cells.has_fixed_discounts
        for name, values in self.space.grids(cells, cells.blame)._asdict().items():
            boxes[name][:, :width] = values
        return boxes

    def _priced_sums(self, cells: PeopleCells) -> np.ndarray:
        """A ratio's price stays with its range."""
        prices = cells.prices[:, None]
        readout, sums = self.readout, np.repeat(self.sums.reshape(1, -1), len(prices), axis=0)
        plain, faint = readout.is_plain, FAINT * np.abs(prices).max(axis=2, keepdims=True)
        sums["allowance"], size = np.inf, np.maximum(np.abs(readout.scale), TINY)
        for used in (readout.numerator, np.where(plain, readout.numerator, readout.denominator)):
            sums["weight"][:, used] = (faint + ~plain * np.abs(prices)) * np.abs(readout.scale)
            # Half of the error that is left may be used up, by all of the list together.
            left = self.allowance() / size - cells.settled[:, used, -1]
            sums["allowance"][:, used] = np.maximum(
                left / 2 / (cells.mass[:, None, None] + TINY), ROUNDING / size
            )
        sums["price"][:, readout.numerator[:, plain]] = (prices * readout.scale)[:, :, plain]
        return sums.reshape(len(prices), *self.sums.shape)

    def _read(self, cells: PeopleCells, forms: Floats, sums: np.ndarray) -> None:
        """Of several copies, each cell takes the one that can be worth least."""
        spread, midway = (sums["high"] - sums["low"]) / 2, (sums["high"] + sums["low"]) / 2
        slope = forms[:, :, :-2] * cells.half[:, None]
        center = np.einsum("nsd,nd->ns", forms[:, :, :-2], cells.middle) + forms[:, :, -2] + midway
        most, every = center + np.abs(slope).sum(axis=2) + forms[:, :, -1] + spread, self.readout
        worth = np.einsum("nck,nk->nc", every.offset + every.scale * most[:, every.numerator], cells.prices)
        readout, cell = (
            Readout._make(part[worth.argmin(axis=1)] for part in every),
            np.arange(len(cells))[:, None],
        )

        def figures(of: Indices, offset: Floats) -> tuple[Floats, Floats, Floats, Floats]:
            size = np.abs(readout.scale)
            slopes = readout.scale[:, :, None] * slope[cell, of]
            return (
                offset + readout.scale * center[cell, of],
                slopes,
                size * forms[cell, of, -1],
                size * spread[cell, of],
            )

        cells.center, cells.slope, cells.error, cells.spread = figures(readout.numerator, readout.offset)
        plain = every.is_plain
        if not plain.all():
            _divide(cells, np.flatnonzero(~plain), figures(readout.denominator, readout.denominator_offset))
        cells.error = cells.error + readout.error
        cells.column = cells.center + np.einsum("nkd,nd->nk", cells.slope, cells.place(cells.best))
        cells.column += plain * readout.scale * (sums["best"] - midway)[cell, readout.numerator]


def _blame(copies: np.ndarray, cells: PeopleCells) -> Floats:
    """Of the copies that may be the least somewhere in a cell. Between two, slopes are an error too."""
    width = cells.low.shape[1]
    blame, sway = copies["blame"][..., :width], np.abs(copies["tilt"][..., :width]) * cells.half[:, None]
    lowest = copies["total"][..., 0] - 2 * (sway.sum(axis=2) + copies["doubt"])
    matters = (lowest <= cells.top[:, None]) | (lowest == lowest.min(axis=1, keepdims=True))
    return np.einsum("nc,ncd->nd", matters, blame + sway * (matters.sum(axis=1) > 1)[:, None, None])


def _divide(cells: PeopleCells, keys: Indices, denominator: tuple[Floats, Floats, Floats, Floats]) -> None:
    """Turn these figures into shares of a denominator. Where that may be 0, a share is anything."""
    center, slope, error, spread = (part[:, keys] for part in denominator)
    least = center - np.abs(slope).sum(axis=2) - error - spread
    with np.errstate(all="ignore"):
        ratio = cells.center[:, keys] / center
        tilt = cells.slope[:, keys] - ratio[:, :, None] * slope
        off = (cells.error + cells.spread)[:, keys] + np.abs(ratio) * (error + spread)
        off = off / center + (np.abs(tilt).sum(axis=2) + off) * (1 / least - 1 / center)
        known = (least > 0) & (off < 0.5)
        cells.slope[:, keys] = np.where(known[:, :, None], tilt / center[:, :, None], 0)
    cells.center[:, keys], cells.error[:, keys] = np.where(known, ratio, 0.5), np.where(known, off, 0.5)
    cells.spread[:, keys] = 0


def _from_origin(forms: np.ndarray, middle: Floats) -> Floats:
    slopes = forms["slopes"][:, :, : middle.shape[1]]
    return np.dstack([slopes, forms["middle"] - np.einsum("nsd,nd->ns", slopes, middle), forms["error"]])


def _most_shared(votes: np.ndarray, middle: Floats, mass: Floats) -> Floats:
    vote = votes[np.arange(len(votes)), votes["weight"].argmax(axis=1)]
    slopes = vote["plane"][:, : middle.shape[1]]
    constant = vote["margin"] - (slopes * middle).sum(axis=1)
    return np.column_stack(
        [slopes, constant, vote["tolerance"], vote["weight"] / (mass + TINY), vote["count"]]
    )
