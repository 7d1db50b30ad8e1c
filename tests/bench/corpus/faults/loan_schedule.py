# /// script
# [tool.scoreboard]
# answer = ['monthly_payment', 'too (small|short|many)|tiny|(small|short) tasks|overhead']
# ///
"""A Dask cluster gets one future for each loan.

Cause: monthly_payment runs for about a microsecond, so the time goes to scheduling the tasks. The
large arrays in stress_test are a decoy, as they are freed at once.
"""

import numpy as np
from distributed import Client

LOANS = 2_000


def monthly_payment(principal, rate):
    return principal * rate / (1 - (1 + rate) ** -300)


def stress_test(payments, rng):
    incomes = rng.lognormal(8.2, 0.4, (15_000, len(payments)))
    return (payments / incomes > 0.4).mean()


def main():
    rng = np.random.default_rng(8)
    principals = rng.uniform(5e4, 5e5, LOANS).tolist()
    rates = rng.uniform(0.002, 0.006, LOANS).tolist()
    with Client(n_workers=2, threads_per_worker=1, dashboard_address=None) as client:
        payments = client.gather(client.map(monthly_payment, principals, rates))
    print(stress_test(np.array(payments), rng))


if __name__ == "__main__":
    main()
