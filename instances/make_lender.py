"""Write lender.csv, the made-up applicants of the `lender` instance: python make_lender.py [FILE]."""

import sys
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 4000


def applicants() -> pd.DataFrame:
    # Unlike Generator, RandomState keeps its stream in every version of NumPy.
    rng = np.random.RandomState(0)
    age = rng.randint(20, 70, ROWS)
    income = np.round(rng.lognormal(np.log(30 + 0.4 * age), 0.35))  # in thousands a year
    arrears = rng.poisson(rng.gamma(1.2, np.where(age < 35, 2.0, 1.4)))  # months overdue
    trained = rng.uniform(size=ROWS) < 0.15  # has taken the budgeting course
    log_odds = 1.9 + 0.015 * income - 0.5 * arrears + 0.6 * trained
    columns = {
        "id": [f"A{number:04}" for number in range(1, ROWS + 1)],
        "age": age,
        "income": income.astype(int),
        "arrears": arrears,
        "trained": trained.astype(int),
        "instalment": np.round(rng.triangular(100, 140, 240, ROWS), 2),  # a month's payment
        "wage": np.round(income / 2 * rng.uniform(0.8, 1.2, ROWS), 2),  # for an hour
        "need": 10 * np.round(rng.lognormal(np.log(45), 0.4, ROWS)).astype(int),  # what the loan is worth
        "repaid": (log_odds > rng.logistic(size=ROWS)).astype(int),
    }
    return pd.DataFrame(columns)


if __name__ == "__main__":
    target = sys.argv[1] if len(sys.argv) > 1 else Path(__file__).with_name("lender.csv")
    applicants().to_csv(target, index=False, lineterminator="\n")
