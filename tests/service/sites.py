"""Web servers on loopback, from which the service fetches files and which take its webhook calls."""

import re
import ssl
import subprocess
import threading
from collections import defaultdict
from contextlib import contextmanager, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.servers import program


class Site(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        # By path: a file's bytes, or an address to redirect to. Under /plain/ no size or range is sent.
        self.files = {}
        # By path: the statuses for the next calls. None is no answer at all.
        self.answers = defaultdict(list)
        self.calls, self.sent, self.closing = defaultdict(list), defaultdict(int), threading.Event()

    def put(self, path, content):
        self.files[path] = content
        return self.url + path


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        path = self.path.partition("?")[0]
        self.server.calls[path].append(self.path)
        found, asked = self.server.files.get(path), re.findall(r"\d+", self.headers.get("range", ""))
        if found is None:
            return self.answer(404)
        if isinstance(found, str):
            return self.answer(302, location=found)
        if "/plain/" in path:
            self.answer(200)
        elif asked:
            first, size, found = int(asked[0]), len(found), found[int(asked[0]) : int(asked[1]) + 1]
            self.answer(206, content_range=f"bytes {first}-{first + len(found) - 1}/{size}")
        else:
            self.answer(200, content_length=len(found))
        self.server.sent[path] += len(found)
        with suppress(OSError):
            self.wfile.write(found)

    def do_POST(self):
        path, body = self.path.partition("?")[0], self.rfile.read(int(self.headers["content-length"]))
        status = (self.server.answers[path] or [204]).pop(0)
        self.server.calls[path].append((body, dict(self.headers)))
        if status is None:
            self.server.closing.wait()
        else:
            self.answer(status, location=self.server.files.get(path, "/"))

    def answer(self, status, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), str(value))
        self.end_headers()

    def log_message(self, *arguments):
        pass


@contextmanager
def running_site(certificate=None):
    """With `certificate`, the site speaks HTTPS, and writes there what a client has to trust."""
    with Site() as site:
        if certificate:
            key, context = certificate.with_suffix(".key"), ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            request = "req -x509 -nodes -newkey rsa:2048 -subj /CN=test -addext subjectAltName=IP:127.0.0.1"
            command = [program("openssl"), *request.split(), "-keyout", key, "-out", certificate]
            subprocess.run(command, check=True, capture_output=True)
            context.load_cert_chain(certificate, key)
            site.socket = context.wrap_socket(site.socket, server_side=True)
            site.url = site.url.replace("http", "https")
        threading.Thread(target=site.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield site
        finally:
            site.closing.set()
            site.shutdown()
