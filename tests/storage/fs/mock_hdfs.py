"""A WebHDFS in memory, with the habits of a NameNode or of HttpFS. The trials check those on the real ones."""

import json
import posixpath
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, unquote, urlsplit


class RemoteError(Exception):
    """Takes a status, a Java exception's name and a message."""


class HangUpError(Exception):
    pass


class Hdfs:
    def __init__(self):
        self.files = {}  # by path: id and bytes
        self.ids = count()
        self.lock = threading.Lock()
        self.address = ""
        self.is_httpfs = False
        self.dead_datanode = None  # named until it is excluded by its IP address
        self.token = None  # if set, anything else gets a challenge
        self.after = lambda op, path: None  # called before a request is answered
        self.on_append = lambda path, data: self.add(path, data)
        self.requests = []

    def add(self, path, data):
        self.files[path][1] += data

    def status(self, path, name=""):
        if path in self.files:
            identity, data = self.files[path]
            return {"pathSuffix": name, "type": "FILE", "length": len(data), "fileId": identity}
        if any(each.startswith(f"{path}/") for each in self.files):
            return {"pathSuffix": name, "type": "DIRECTORY", "length": 0, "fileId": 0}
        raise RemoteError(404, "FileNotFoundException", path)

    def rename(self, path, query):
        target = query["destination"]
        if self.is_httpfs and (path not in self.files or target in self.files):
            return {"boolean": False}
        self.status(path)
        if target in self.files and query["renameoptions"] != "OVERWRITE":
            raise RemoteError(403, "FileAlreadyExistsException", target)
        self.files[target] = self.files.pop(path)
        return {"boolean": True} if self.is_httpfs else b""

    def do(self, path, query, body):
        op = query["op"]
        below = [each for each in self.files if each == path or each.startswith(f"{path}/")]
        if op == "CREATE":
            self.files[path] = [next(self.ids), body]
            return b""
        if op == "RENAME":
            return self.rename(path, query)
        if op == "DELETE":
            return {"boolean": bool([self.files.pop(each) for each in below])}
        status = self.status(path)
        if op == "APPEND":
            return self.on_append(path, body) or b""
        if op == "OPEN":
            return self.files[path][1][int(query.get("offset", 0)) :][: int(query.get("length", 1 << 30))]
        if op == "LISTSTATUS":
            names = {posixpath.relpath(each, path).partition("/")[0] for each in below}
            return {"FileStatuses": {"FileStatus": [self.status(f"{path}/{name}", name) for name in names]}}
        return {"FileStatus": status}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hdfs, url = self.server.hdfs, urlsplit(self.path)
        path, query = unquote(url.path).removeprefix("/webhdfs/v1"), dict(parse_qsl(url.query))
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        hdfs.requests.append(query)
        if hdfs.token and query.get("delegation") != hdfs.token:
            return self.answer(401, b"", {"WWW-Authenticate": "Negotiate"})
        if query["op"] in ("CREATE", "APPEND", "OPEN") and "data" not in query:
            is_excluded = "127.0.0.1" in query.get("excludedatanodes", "").split(",")
            datanode = hdfs.dead_datanode if hdfs.dead_datanode and not is_excluded else hdfs.address
            return self.answer(307, b"", {"Location": f"http://{datanode}{self.path}&data=true"})
        try:
            with hdfs.lock:
                result = hdfs.do(path, query, body)
            hdfs.after(query["op"], path)
        except RemoteError as error:
            status, name, message = error.args
            return self.answer(status, {"RemoteException": {"exception": name, "message": message}})
        except HangUpError:
            return None
        return self.answer(200, result)

    do_PUT = do_POST = do_DELETE = do_GET

    def answer(self, status, body, headers=None):
        self.send_response(status)
        for name, value in (headers or {}).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    def log_message(self, *args):
        pass


@contextmanager
def serving():
    with ThreadingHTTPServer(("127.0.0.1", 0), _Handler) as server:
        server.hdfs = Hdfs()
        server.hdfs.address = f"127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        try:
            yield server.hdfs
        finally:
            server.shutdown()
