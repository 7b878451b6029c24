import os
import tempfile

# Importing Airflow writes to its home, which must not be the user's.
_HOME = tempfile.TemporaryDirectory(prefix="crawltune-airflow-")
os.environ["AIRFLOW_HOME"] = _HOME.name
