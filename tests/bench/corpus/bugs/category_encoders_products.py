# /// script
# requires-python = "==3.11.*"
# dependencies = [
#     "category-encoders==2.6.0", "cloudpickle==3.1.3", "joblib==1.6.0", "numpy==1.24.4",
#     "packaging==26.4", "pandas==2.0.3", "patsy==1.0.3", "python-dateutil==4.0.0", "pytz==2026.6",
#     "scikit-learn==1.2.2", "scipy==1.10.1", "statsmodels==0.14.0", "threadpoolctl==3.8.0",
#     "tzdata==2026.6",
# ]
# [tool.scoreboard]
# answer = ['ordinal_encoding']
# fixed = [
#     "category-encoders==2.6.1", "cloudpickle==3.1.3", "joblib==1.6.0", "numpy==1.24.4",
#     "packaging==26.4", "pandas==2.0.3", "patsy==1.0.3", "python-dateutil==4.0.0", "pytz==2026.6",
#     "scikit-learn==1.2.2", "scipy==1.10.1", "statsmodels==0.14.0", "threadpoolctl==3.8.0",
#     "tzdata==2026.6",
# ]
# ///
"""Encoding an ordered categorical column is quadratic in the number of categories.

Report: https://github.com/scikit-learn-contrib/category_encoders/issues/407
Cause: Each category of the column's type is looked for in a list of the values present. The fix
makes the list a set.
"""

import numpy as np
import pandas as pd
from category_encoders import OrdinalEncoder


def load_sales(products):
    rng = np.random.default_rng(0)
    codes = [f"SKU{n:07d}" for n in range(products)]
    sold = pd.Categorical(rng.choice(codes, 4 * products), categories=codes, ordered=True)
    return pd.DataFrame({"product": sold, "price": rng.random(len(sold))})


def main():
    features = OrdinalEncoder(cols=["product"]).fit_transform(load_sales(24_500))
    print(features["product"].max())


main()
