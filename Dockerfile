FROM python:3.11-slim-bookworm

# Java submits jobs to Hadoop, Maven fetches it for the `hadoop` profile, and Chromium renders.
RUN apt-get update \
    && apt-get install -y --no-install-recommends chromium curl maven openjdk-17-jdk-headless procps \
    && rm -rf /var/lib/apt/lists/* \
    && useradd --create-home crawltune

WORKDIR /opt/crawltune
COPY requirements.txt .
RUN pip install --no-cache-dir --no-deps -r requirements.txt
COPY . .
RUN pip install --no-cache-dir --no-deps . \
    && mkdir .airflow .hadoop crawls \
    && chown crawltune .airflow .hadoop crawls

# Chromium has a sandbox only if it is not root, and only under `docker run --security-opt seccomp=dev/seccomp.json`.
USER crawltune
CMD ["python", "-m", "dev.airflow_server", "--host", "0.0.0.0"]
