# /// script
# requires-python = "==3.11.*"
# dependencies = [
#     "optuna==4.2.1", "alembic==1.20.1", "colorlog==6.12.0", "mako==1.4.3", "markupsafe==3.0.4",
#     "numpy==1.26.4", "packaging==26.4", "pyyaml==6.0.5", "sqlalchemy==2.1.10", "tqdm==4.70.2",
#     "typing-extensions==4.16.0",
# ]
# [tool.scoreboard]
# answer = ['get_all_trials|_pop_waiting_trial_id']
# fixed = [
#     "optuna==4.3.0", "alembic==1.20.1", "colorlog==6.12.0", "mako==1.4.3", "markupsafe==3.0.4",
#     "numpy==1.26.4", "packaging==26.4", "pyyaml==6.0.5", "sqlalchemy==2.1.10", "tqdm==4.70.2",
#     "typing-extensions==4.16.0",
# ]
# ///
"""A study kept in memory gets slower with each trial.

Report: https://github.com/optuna/optuna/issues/5948
Fix: https://github.com/optuna/optuna/pull/5993
Cause: Before each trial, the storage goes through every earlier trial in search of one that is
waiting. The fix remembers how far it has looked.
"""

import optuna


def objective(trial):
    rate = trial.suggest_float("rate", 0, 1)
    return (rate - 0.3) ** 2


def main():
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    study = optuna.create_study(sampler=optuna.samplers.RandomSampler(seed=0))
    study.optimize(objective, n_trials=12_200)
    print(study.best_params)


main()
