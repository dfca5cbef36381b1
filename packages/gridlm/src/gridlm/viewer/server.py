"""Serving a playground on loopback.

A page gets one answer for each message and nothing unasked, so a slow or closed tab piles up nothing.
"""

import asyncio
import socket
from collections.abc import AsyncIterator, Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import msgspec
from aiohttp import WSMsgType, web

from gridlm.model import Model
from gridlm.rules.rule import WalkingRule
from gridlm.viewer.messages import LONGEST_TEXT, AnyMessage, answer
from gridlm.viewer.playground import LARGEST, Playground
from gridlm.viewer.text import usual_columns
from shared.errors import UserError
from shared.reports import display
from shared.runs.files import to_json

PAGE = Path(__file__).parent / "page"
LONGEST_MESSAGE = 8 * LONGEST_TEXT
LOOPBACK = ("127.0.0.1", "localhost", "::1")
"""The names that the page may be opened by, on any port, since `ssh -L` changes it."""
POLICY = "default-src 'self'; img-src 'self' data: blob:; frame-ancestors 'none'"


def description(model: Model) -> str:
    """A sentence that tells the user which model the page runs."""
    settings = model.settings
    kind = "A walker" if isinstance(model.rule, WalkingRule) else "A model"
    size = f" of {sum(w.numel() for w in model.network.parameters()):,} parameters" if model.network else ""
    start = f" from {Path(settings.init_from).name}" if settings.init_from else ""
    return f"{kind}{size}, trained{start} on {Path(settings.data).name}, does the writing."


def application(open_model: Callable[[], Model]) -> web.Application:
    """The page, a description of the model, and a web socket for the grid."""
    # One thread owns the grid, and opens the model too. If another had used torch, OpenMP would count
    # two teams of threads, stop spinning between operations, and lose a third of the event rate.
    worker = ThreadPoolExecutor(1)
    playground = worker.submit(lambda: Playground(open_model())).result()
    model = playground.model

    def in_turn(work: Callable[..., Any], *arguments: Any) -> Awaitable[Any]:
        return asyncio.wrap_future(worker.submit(work, *arguments))

    tabs: set[web.WebSocketResponse] = set()

    async def evolve(_: web.Application) -> AsyncIterator[None]:
        async def forever() -> None:
            while True:
                await asyncio.sleep(await in_turn(playground.advance) if tabs else 0.05)

        task = asyncio.create_task(forever())
        yield
        task.cancel()
        worker.shutdown()

    @web.middleware
    async def only_our_page(request: web.Request, handler: Any) -> web.StreamResponse:
        own = f"http://{request.host}"
        if request.url.host not in LOOPBACK or request.headers.get("Origin", own) != own:
            raise web.HTTPForbidden(text="Only gridlm-play's own page may use this server.")
        return await handler(request)

    async def file(request: web.Request) -> web.FileResponse:
        return web.FileResponse(PAGE / (request.path[1:] or "index.html"), headers={"Content-Security-Policy": POLICY})

    async def describe(_: web.Request) -> web.Response:
        limits = {"smallest": model.smallest_side, "largest": LARGEST, "longest": LONGEST_TEXT}
        return web.json_response(
            {"description": description(model), "columns": usual_columns(model.vocabulary), **limits}
        )

    async def converse(request: web.Request) -> web.WebSocketResponse:
        tab = web.WebSocketResponse(max_msg_size=LONGEST_MESSAGE, compress=False)
        await tab.prepare(request)
        tabs.add(tab)
        try:
            async for received in tab:
                if received.type not in (WSMsgType.TEXT, WSMsgType.BINARY):
                    break
                try:
                    state = await in_turn(answer, playground, msgspec.json.decode(received.data, type=AnyMessage))
                except (msgspec.DecodeError, UnicodeError, RecursionError, UserError) as error:
                    state = {"error": str(error)}
                await tab.send_str(to_json(state).decode())
        except ConnectionError:
            pass  # the tab was closed while its answer was being made
        finally:
            tabs.remove(tab)
        return tab

    app = web.Application(middlewares=[only_our_page])
    app.add_routes([web.get(path, file) for path in ("/", *(f"/{part.name}" for part in PAGE.iterdir()))])
    app.add_routes([web.get("/model", describe), web.get("/grid", converse)])
    app.cleanup_ctx.append(evolve)
    return app


def serve(open_model: Callable[[], Model], port: int) -> None:
    try:
        listener = socket.create_server(("127.0.0.1", port))
    except OSError:
        raise UserError(f"port {port} is in use or not allowed: choose another with --port") from None
    port = listener.getsockname()[1]
    app = application(open_model)
    display.say(f"Open http://127.0.0.1:{port} in a browser. Ctrl-C stops the server.")
    web.run_app(app, sock=listener, print=None, shutdown_timeout=0.5)
