# /// script
# [tool.scoreboard]
# ///
"""Nothing is wrong: pandas joins, groups and ranks sales with operations on whole columns."""

import numpy as np
import pandas as pd

MONTHS = 18
SALES = 1_500_000


def load_sales(rng):
    return pd.DataFrame(
        {
            "product": rng.integers(0, 20_000, SALES),
            "shop": rng.integers(0, 300, SALES),
            "units": rng.poisson(2, SALES) + 1,
        }
    )


def summarize(sales, products):
    sales = sales.merge(products, on="product")
    sales["revenue"] = sales["units"] * sales["price"]
    totals = sales.groupby(["shop", "aisle"])["revenue"].agg(["sum", "median", "std"])
    totals["place"] = totals.groupby("shop")["sum"].rank(ascending=False)
    return totals[totals["place"] <= 5]


def main():
    rng = np.random.default_rng(0)
    products = pd.DataFrame(
        {
            "product": np.arange(20_000),
            "aisle": rng.integers(0, 60, 20_000),
            "price": rng.gamma(2, 4, 20_000),
        }
    )
    year = pd.concat({month: summarize(load_sales(rng), products) for month in range(MONTHS)})
    year.to_parquet("year.parquet")
    print(len(year))


if __name__ == "__main__":
    main()
