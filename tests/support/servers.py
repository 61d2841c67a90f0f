"""Web servers on loopback."""

import os
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer


class Files(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


class FilesWithoutListings(Files):
    def list_directory(self, path):
        return self.send_error(403)


@contextmanager
def serving(directory, handler=Files):
    """Serve a directory, and yield its URL."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(handler, directory=os.path.abspath(directory))) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
