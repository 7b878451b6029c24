# docker compose up --wait && docker compose logs airflow   prints the address and the login
# docker compose --profile hadoop up --wait                 adds a one-node Hadoop
name: crawltune

services:
  # Makes the database's password, once.
  password:
    image: postgres:17
    entrypoint: ["sh", "-c"]
    command: ["test -s /secrets/postgres || head -c 24 /dev/urandom | base64 > /secrets/postgres"]
    volumes: ["secrets:/secrets"]

  postgres:
    image: postgres:17
    environment:
      POSTGRES_USER: airflow
      POSTGRES_PASSWORD_FILE: /secrets/postgres
    volumes: ["secrets:/secrets:ro", "postgres:/var/lib/postgresql/data"]
    depends_on:
      password: {condition: service_completed_successfully}
    healthcheck:
      test: ["CMD", "pg_isready", "-h", "127.0.0.1", "-U", "airflow"]
      interval: 5s
      retries: 20
    restart: unless-stopped

  # Holds the network that Airflow and Hadoop share, so that either can restart without the other losing it.
  network:
    image: postgres:17
    init: true
    entrypoint: ["sleep", "infinity"]
    ports: ["127.0.0.1:${PORT:-8080}:8080"]
    restart: unless-stopped

  # The API server, the scheduler, the DAG processor and the triggerer.
  airflow:
    build: .
    init: true
    # Chromium's sandbox makes user namespaces, which Docker's own profile refuses.
    security_opt: &sandbox ["seccomp=./dev/seccomp.json"]
    network_mode: service:network
    command: python -m dev.airflow_server --host 0.0.0.0 --password-file /secrets/postgres
    environment:
      DATABASE_URL: postgresql://airflow@postgres/airflow
      CRAWLTUNE_ROOT: ${CRAWLTUNE_ROOT_IN_DOCKER:-/opt/crawltune/crawls}
      HADOOP_HOME: /opt/crawltune/.hadoop/home
      HADOOP_CONF_DIR: /opt/crawltune/.hadoop/home/etc/hadoop
    volumes:
      - secrets:/secrets:ro
      - airflow:/opt/crawltune/.airflow
      - crawls:/opt/crawltune/crawls
      - hadoop:/opt/crawltune/.hadoop
      - ./include/crawls:/opt/crawltune/include/crawls:ro
    depends_on:
      postgres: {condition: service_healthy}
    healthcheck:
      test: ["CMD", "python", "-m", "dev.airflow_health", "http://127.0.0.1:8080"]
      interval: 10s
      start_period: 4m
    stop_grace_period: 1m
    restart: unless-stopped

  hadoop:
    profiles: [hadoop]
    build: .
    init: true
    security_opt: *sandbox
    command:
      - sh
      - -c
      - trap 'python dev/hadoop/cluster.py down' TERM; python dev/hadoop/cluster.py up || exit; sleep infinity & wait
    # Hadoop has no authentication and binds to loopback, which it shares with Airflow. It publishes no port.
    network_mode: service:network
    volumes: ["hadoop:/opt/crawltune/.hadoop"]
    healthcheck:
      test: ["CMD", "curl", "--fail", "--silent", "http://127.0.0.1:19888/ws/v1/history/info"]
      interval: 10s
      start_period: 15m
    stop_grace_period: 1m

volumes:
  secrets:
  postgres:
  airflow:
  crawls:
  hadoop:
