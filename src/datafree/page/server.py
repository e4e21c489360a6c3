"""The page's server, which answers only this computer's own browser and leaves nothing behind."""

import signal
import socket
import tempfile
import threading
import webbrowser
from collections.abc import Awaitable, Callable
from contextlib import suppress
from pathlib import Path
from typing import Any

from datafree.page.workers import in_worker, workers_ready
from datafree.support.errors import InputError

LOOPBACK = "127.0.0.1"
# Vue compiles its templates in the browser, and so needs inline scripts and `eval`.
POLICY = (
    b"default-src 'self' 'unsafe-inline' 'unsafe-eval' data: blob:;"
    b" form-action 'none'; frame-ancestors 'none'"
)
Application = Callable[[Any, Any, Any], Awaitable[None]]


def refusal(headers: dict[str, str], port: int, most_bytes: int) -> tuple[int, str] | None:
    """The status and the reason with which to refuse a request, if it is not the page's own.

    Any site can have the browser send requests here, and can point its own name at this address.
    """
    host = headers.get("host", "")
    if host not in (f"{LOOPBACK}:{port}", f"localhost:{port}"):
        return 403, f"This page is only at http://{LOOPBACK}:{port}/"
    is_own = headers.get("sec-fetch-site", "none") in ("none", "same-origin")
    if not is_own or headers.get("origin", f"http://{host}") != f"http://{host}":
        return 403, "Requests from other sites are refused. Type or paste the page's address."
    if "transfer-encoding" in headers or int(headers.get("content-length", 0)) > most_bytes:
        return 413, f"A request must state its size, and may have {most_bytes:,} bytes."
    return None


def _guarded(inner: Application, port: int, most_bytes: int) -> Application:
    """Wrap an ASGI application: it gets only the page's requests, and may call no other site."""
    from fastapi.responses import PlainTextResponse

    async def guarded(scope: Any, receive: Any, send: Any) -> None:
        async def with_policy(message: Any) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message["headers"], (b"content-security-policy", POLICY)]
            await send(message)

        headers = {k.decode("latin-1"): v.decode("latin-1") for k, v in scope.get("headers", ())}
        if scope["type"] == "lifespan" or not (refused := refusal(headers, port, most_bytes)):
            await inner(scope, receive, with_policy)
        elif scope["type"] == "websocket":
            await send({"type": "websocket.close"})
        else:
            await PlainTextResponse(refused[1], refused[0])(scope, receive, send)

    return guarded


def _run_server(listener: socket.socket) -> None:
    """Serve the page until a signal ends it. The libraries are loaded here, beside the workers'."""
    import uvicorn
    from fastapi import FastAPI
    from nicegui import app, ui

    from datafree.page.forms import FORMS
    from datafree.page.view import add_page
    from datafree.page.workspace import WORK
    from datafree.study.tables import MOST_MEGABYTES

    for index, form in enumerate(FORMS.values()):
        add_page(form, f"/{form.name}", *([] if index else ["/"]))
    app.on_startup(lambda: in_worker(f"{WORK}:compile_kernels", Path(tempfile.mkdtemp())))
    app.colors(primary="#1f5c99", negative="#b3261e")
    site = FastAPI(openapi_url=None)
    quiet: dict[str, Any] = {"show_welcome_message": False, "gzip_middleware_factory": None}
    ui.run_with(site, language="en-US", tailwind=False, reconnect_timeout=30, **quiet)
    guarded = _guarded(site, listener.getsockname()[1], (MOST_MEGABYTES + 1) * 10**6)
    config = uvicorn.Config(guarded, log_level="warning", timeout_graceful_shutdown=1)
    uvicorn.Server(config).run([listener])


def serve(port: int, opens_browser: bool) -> None:
    """Serve the page on a `port` of the loopback address, or on any if that is 0, until Ctrl-C."""
    try:
        listener = socket.create_server((LOOPBACK, port))
    except (OSError, OverflowError) as error:
        cause = str(getattr(error, "strerror", error)).partition(" (while")[0]
        raise InputError.at("", "--port", f"cannot listen on {port}: {cause}") from None
    # Other commands end at once on Ctrl-C. This one has workers to stop and files to remove.
    signal.set_wakeup_fd(-1)
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):
        if signal.getsignal(number) != signal.SIG_IGN:  # as it is under `nohup`
            signal.signal(number, signal.default_int_handler)
    scratch = tempfile.TemporaryDirectory(prefix="datafree-page-")
    with suppress(KeyboardInterrupt), listener, scratch, workers_ready():
        tempfile.tempdir = scratch.name
        address = f"http://{LOOPBACK}:{listener.getsockname()[1]}/"
        print(f"The page is at {address}\nPress Ctrl-C to stop it.", flush=True)
        if opens_browser:
            threading.Thread(target=webbrowser.open, args=[address], daemon=True).start()
        _run_server(listener)
