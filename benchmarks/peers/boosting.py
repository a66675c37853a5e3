"""What a data scientist would write in an hour, on pooled data: pandas and scikit-learn.

python -m benchmarks.peers.boosting TRAIN.parquet TEST.parquet CAP COLUMN...
"""

import sys

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor


def features(rows, columns):
    """A baseline and exponential averages along each `life`, and the `age`."""
    lives = rows.groupby("life")
    start = lives.head(20).groupby("life")[columns].mean().loc[rows["life"]].to_numpy()
    quick, slower, slowest = (
        lives[columns].transform(lambda values, span=span: values.ewm(span=span).mean()).to_numpy()
        for span in (10, 50, 250)
    )
    return np.column_stack(
        [rows["age"], start, quick, quick - start, quick - slower, slower - slowest]
    )


def boosting(train, test, columns, at=slice(None)):
    """Forecasts for the rows `at` of `test`."""
    trees = HistGradientBoostingRegressor(random_state=0)
    trees.fit(features(train, columns), train["rul"])
    return trees.predict(features(test, columns)[at])


def from_files(train, test, cap, *columns):
    """Learn from engines that all failed, and print each test engine's latest forecast as CSV."""
    train, test = (
        pd.read_parquet(file, columns=["unit", "cycle", *columns]).rename(
            columns={"unit": "life", "cycle": "age"}
        )
        for file in (train, test)
    )
    left = train.groupby("life")["age"].transform("max") - train["age"]
    latest = ~test["life"].duplicated(keep="last").to_numpy()
    rul = boosting(train.assign(rul=left.clip(upper=int(cap))), test, list(columns), latest)
    pd.DataFrame({"unit": test["life"][latest], "rul": rul}).to_csv(sys.stdout, index=False)


if __name__ == "__main__":
    from_files(*sys.argv[1:])
