"""A generated conference, with about the author counts and overlaps of a year of ICLR."""

import numpy as np

from milp_mech.core.types import Floats

MEAN_AUTHORS = 4.9  # drawn with replacement, so a few are lost
LABS_PER_PAPER = 0.5
OUTSIDE_SHARE = 0.1  # of a paper's authors, who come from other labs
HEAD_SHARE = 0.25  # of a lab's authorships, which go to its head


def random_spec(problem: str, seed: int, papers: int = 300, **options: object) -> dict[str, object]:
    """A generated conference of `papers` papers. Other options are keys of the instance."""
    return {"problem": problem, "ownership": {"generate": papers, "seed": seed}, **options}


def generate_ownership(papers: int, seed: int) -> list[tuple[str, str]]:
    """(item, owner) pairs. Labs differ widely in size, and a paper draws most authors from one."""
    rng = np.random.default_rng(seed)
    activity = np.minimum(1 + rng.pareto(1.4, int(LABS_PER_PAPER * papers) + 1), 40)
    paper = np.repeat(np.arange(papers), 1 + rng.poisson(MEAN_AUTHORS - 1, papers))
    home, other = (rng.choice(len(activity), n, p=activity / activity.sum()) for n in (papers, len(paper)))
    lab = np.where(rng.random(len(paper)) < OUTSIDE_SHARE, other, home[paper])
    members = np.ceil(5 + 2.5 * activity).astype(int)
    member = np.where(rng.random(len(paper)) < HEAD_SHARE, 0, rng.integers(members[lab]))
    person = lab * members.max() + member
    authors, author = np.unique(person, return_inverse=True)
    author = rng.permutation(len(authors))[author]
    items, owners = _names("p", papers), _names("a", len(authors))
    pairs = sorted(set(zip(paper.tolist(), author.tolist(), strict=True)))
    return [(items[item], owners[owner]) for item, owner in pairs]


def generate_scores(papers: int, rng: np.random.Generator) -> Floats:
    """Mean scores of four reviews, on a scale of 1 to 10."""
    reviews = rng.normal(5.1, 1.1, (papers, 1)) + rng.normal(0, 1.1, (papers, 4))
    return np.clip(np.round(reviews), 1, 10).mean(axis=1)


def _names(letter: str, count: int) -> list[str]:
    width = len(str(count))
    return [f"{letter}{number:0{width}}" for number in range(1, count + 1)]
