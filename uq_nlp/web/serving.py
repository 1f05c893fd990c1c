"""Where the page listens, and who may reach it."""

import json
import logging
import secrets
import socket
import webbrowser
from dataclasses import dataclass
from ipaddress import ip_address
from pathlib import Path
from threading import Thread

from werkzeug.serving import BaseWSGIServer, make_server

from uq_nlp.errors import InputError, first_line, require
from uq_nlp.io.files import whole_file
from uq_nlp.labelling import LabellingJob
from uq_nlp.web.app import new_app
from uq_nlp.web.worker import Worker

LOOPBACK = "127.0.0.1"
ADDRESS_FILE = ".page.json"
"""It keeps the token and the port, so that an open page finds its way back after a restart."""


@dataclass(frozen=True)
class Page:
    """A server that listens, and the thread that refits for it."""

    server: BaseWSGIServer
    worker: Worker
    url: str


def open_page(job: LabellingJob, host: str | None = None, port: int = 0) -> Page:
    """It answers once its server's ``serve_forever`` is called."""
    path = job.folder / ADDRESS_FILE
    earlier = json.loads(path.read_text()) if path.exists() else {}
    token = earlier.get("token") or secrets.token_urlsafe(24)
    name = host or LOOPBACK
    with _listening(name, port, earlier.get("port", 0)) as listener:
        address, port = listener.getsockname()[:2]
        _keep_privately(path, {"token": token, "port": port})
        shown = f"[{name}]" if ":" in name else name.lower()
        names = [shown] if host else [shown, "localhost"]
        hosts = {f"{one}:{port}" for one in names} | (set(names) if port == 80 else set())
        worker = Worker(job)
        server = make_server(address, port, new_app(job, worker, token, hosts), threaded=True, fd=listener.fileno())
    logging.getLogger("werkzeug").setLevel(logging.ERROR)  # Each of its lines would hold the token.
    worker.start()
    return Page(server, worker, f"http://{shown}:{port}/{token}/")


def _listening(name: str, port: int, usual_port: int) -> socket.socket:
    require(port < 2**16, f"A port is at most 65535, not {port}.")
    try:
        family, *_, (address, *_) = socket.getaddrinfo(name, None, type=socket.SOCK_STREAM)[0]
        require(
            not ip_address(address).is_unspecified,
            f"The page answers to one name, and {name} is none. Give --host the address that your colleague will use.",
        )
        return socket.create_server((address, port or usual_port), family=family)
    except OSError as error:
        if usual_port and not port:
            return _listening(name, 0, 0)
        raise InputError(f"Cannot listen on {name}, port {port}: {first_line(error)}.") from error


def _keep_privately(path: Path, content: dict[str, object]) -> None:
    with whole_file(path) as scratch:
        scratch.chmod(0o600)
        scratch.write_text(json.dumps(content))


def serve(job: LabellingJob, host: str | None = None, port: int = 0) -> None:
    """Print the page's address, open it in a browser, and answer until the process is stopped."""
    page = open_page(job, host, port)
    print(f"The page: {page.url}\nEach label is saved as it is given. Ctrl+C stops the page.", flush=True)
    if host:
        print(
            "Anyone who has that address can read the texts and change labels. The line is not encrypted.", flush=True
        )
    Thread(target=webbrowser.open, args=[page.url], daemon=True).start()  # A browser in a terminal would not return.
    page.server.serve_forever()
