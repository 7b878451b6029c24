"""The Airflow DAG that runs one depth of a crawl."""

from crawltune.airflow import round_dag

dag = round_dag()
