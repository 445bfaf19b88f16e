"""`python -m pipelines.view`: shows a dataset, or any TFRecord files, in a browser."""

import argparse
import contextlib
import logging
import socket
import sys
import webbrowser
from collections.abc import Sequence

from .commands.terminal import failed, say


def main(arguments: Sequence[str] | None = None, program: str = "python -m pipelines.view") -> int:
    parser = argparse.ArgumentParser(program, description="Shows records in a browser.")
    parser.add_argument(
        "paths", nargs="+", metavar="PATH", help="a dataset, a version's folder, or TFRecord files"
    )
    parser.add_argument("--port", type=int, default=0, help="on 127.0.0.1 (default: any free one)")
    parser.add_argument("--no_browser", action="store_true", help="only print the address")
    options = parser.parse_intermixed_args(arguments)
    from werkzeug.serving import make_server

    from schemas import DatasetError

    from .viewer.app import make_app
    from .viewer.library import Library

    try:
        app = make_app(Library(options.paths))
    except (DatasetError, OSError) as error:
        return failed(error)
    try:
        listener = socket.create_server(("127.0.0.1", options.port))
    except (OSError, OverflowError) as error:
        return failed(DatasetError(f"--port {options.port}: {error}. Give another, or none."))
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    port = listener.getsockname()[1]
    server = make_server("127.0.0.1", port, app, threaded=True, fd=listener.fileno())
    say(f"Showing it at http://127.0.0.1:{port}/ until Ctrl-C.")
    if not options.no_browser:
        webbrowser.open(f"http://127.0.0.1:{port}/")
    with listener, contextlib.suppress(KeyboardInterrupt):
        server.serve_forever()
    return 0


if __name__ == "__main__":
    sys.exit(main())
