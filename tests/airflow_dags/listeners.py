"""Stand-ins on loopback for a StatsD server and an OpenLineage backend."""

import json
import threading
from collections import defaultdict
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from socketserver import BaseRequestHandler, UDPServer


@contextmanager
def _serving(server):
    with server:
        threading.Thread(target=server.serve_forever, args=(0.1,), daemon=True).start()
        yield server.server_address[1]
        server.shutdown()


@contextmanager
def statsd():
    """Yields the values by name and type, and the variables that make Airflow send them."""
    got = defaultdict(list)

    class Handler(BaseRequestHandler):
        def handle(self):
            for line in self.request[0].decode().splitlines():
                name, _, rest = line.rpartition(":")
                value, kind, *_ = rest.split("|")
                got[name, kind].append(float(value))

    with _serving(UDPServer(("127.0.0.1", 0), Handler)) as port:
        own = {"ON": "True", "HOST": "127.0.0.1", "PORT": str(port)}
        yield got, {f"AIRFLOW__METRICS__STATSD_{name}": value for name, value in own.items()}


@contextmanager
def openlineage():
    """Yields the events, and the variables that make Airflow send them."""
    got = []

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            got.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(200)
            self.end_headers()

        def log_message(self, *_):
            pass

    with _serving(ThreadingHTTPServer(("127.0.0.1", 0), Handler)) as port:
        transport = json.dumps({"type": "http", "url": f"http://127.0.0.1:{port}"})
        yield got, {"AIRFLOW__OPENLINEAGE__TRANSPORT": transport, "AIRFLOW__OPENLINEAGE__EXECUTION_TIMEOUT": "60"}
