"""A web server that answers as a test says."""

import contextlib
import http.server
import ssl
import subprocess
import threading
from collections import namedtuple

Request = namedtuple("Request", "method path headers body")


@contextlib.contextmanager
def serving(answer, host="127.0.0.1", port=0, context=None):
    """`answer` takes a Request, and gives a status, headers and a body, or None to hang up."""

    class Handler(http.server.BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def serve(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            reply = answer(Request(self.command, self.path, self.headers, body))
            self.close_connection = not reply
            if reply:
                self.send_response_only(reply[0])
                for name, value in {**reply[1], "Content-Length": len(reply[2])}.items():
                    self.send_header(name, value)
                self.end_headers()
                self.wfile.write(reply[2])

        do_GET = do_PUT = do_POST = do_DELETE = serve

    with http.server.ThreadingHTTPServer((host, port), Handler) as server:
        if context:
            server.socket = context.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
        yield f"http{'s' * bool(context)}://{host}:{server.server_port}"
        server.shutdown()


def certify(folder):
    """A server's context for loopback. Its authority is a.pem."""
    certificate = ["-subj", "/CN=a", "-addext", "subjectAltName=IP:127.0.0.1", "-out", "a.pem"]
    key = ["-x509", "-newkey", "rsa:2048", "-nodes", "-keyout", "a.key"]
    subprocess.run(["openssl", "req", *key, *certificate], cwd=folder, capture_output=True)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "a.pem", folder / "a.key")
    return context
