import time

from airflow.sdk import dag, task


@dag
def nightly():
    @task
    def extract():
        time.sleep(0.5)

    @task
    def load():
        time.sleep(0.5)

    extract() >> load()


nightly()
