"""The Airflow DAG with the form that starts a crawl."""

from crawltune.airflow import crawl_dag

dag = crawl_dag()
