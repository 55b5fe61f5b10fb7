"""Single texts over HTTP beside an empty handler, and the wait while large requests are answered.

    python benchmarks/service.py DATA

DATA is the folder that holds ``languages/test/sentences``.
Each server is a process of its own on the loopback address, under the same Uvicorn settings.
"""

import argparse
import json
import multiprocessing
import socket
import statistics
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from itertools import cycle
from pathlib import Path

import psutil
from reading import shuffled_lines
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

import deciban
from deciban.serve import Limits, create_app, server

ROUNDS, REQUESTS, MOST_SECONDS = 21, 4000, 5


async def empty(request: Request) -> Response:
    return Response()


def serve(name: str, listener: socket.socket) -> None:
    if name == "empty":
        server.run(Starlette(routes=[Route("/classify", empty, methods=["POST"])]), listener)
    else:
        server.run(create_app(deciban.load("languages")), listener)


@contextmanager
def started(name: str) -> Iterator[tuple[tuple[str, int], psutil.Process]]:
    with server.listen("127.0.0.1", 0) as listener:
        process = multiprocessing.Process(target=serve, args=(name, listener))
        process.start()
        try:
            yield listener.getsockname(), psutil.Process(process.pid)
        finally:
            process.terminate()
            process.join()


def posted(texts: list[str]) -> bytes:
    body = json.dumps({"texts": texts}, ensure_ascii=False).encode()
    head = "POST /classify HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body


def await_reply(connection: socket.socket) -> None:
    """Read one reply, with as little work as can be, so that the server sets the pace."""
    head, _, body = connection.recv(1 << 16).partition(b"\r\n\r\n")
    assert head.startswith(b"HTTP/1.1 200"), head
    left = int(head.partition(b"content-length: ")[2].partition(b"\r")[0]) - len(body)
    while left:
        piece = connection.recv(left)
        assert piece, "the server hung up"
        left -= len(piece)


def one_round(
    address: tuple[str, int], process: psutil.Process, requests: Iterator[bytes], n_connections: int
) -> tuple[float, float]:
    """Return the requests for each second of the clock, and of the server's CPU time."""
    with ExitStack() as stack:
        connections = [
            stack.enter_context(socket.create_connection(address, 300))
            for _ in range(n_connections)
        ]
        count = 0
        start, cpu = time.perf_counter(), sum(process.cpu_times()[:2])
        while count < REQUESTS and time.perf_counter() - start < MOST_SECONDS:
            for connection in connections:
                connection.sendall(next(requests))
            for connection in connections:
                await_reply(connection)
            count += n_connections
        used = sum(process.cpu_times()[:2]) - cpu
        return count / (time.perf_counter() - start), count / used


def waits_under_load(address: tuple[str, int], sentences: list[str]) -> list[float]:
    """Return the milliseconds that single texts take while ten of the largest batches are sent."""
    limits, texts = Limits(), cycle(sentences)
    size = limits.body_bytes // limits.texts * 9 // 10
    cut = ((next(texts) * 20).encode()[:size] for _ in range(limits.texts))
    batch = posted([text.decode(errors="ignore") for text in cut])

    def load() -> None:
        with socket.create_connection(address, 60) as connection:
            for _ in range(10):
                connection.sendall(batch)
                await_reply(connection)

    loader, waits = threading.Thread(target=load), []
    with socket.create_connection(address, 60) as connection:
        loader.start()
        while loader.is_alive() and len(waits) < REQUESTS:
            start = time.perf_counter()
            connection.sendall(posted([next(texts)]))
            await_reply(connection)
            waits.append(1000 * (time.perf_counter() - start))
            time.sleep(0.005)
    loader.join()
    return waits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    sentences = [line.decode() for line in shuffled_lines(parser.parse_args().data, "sentences")]
    requests = cycle([posted([text]) for text in sentences])
    with started("empty") as bare, started("deciban") as ours:
        for each in (bare, ours):
            one_round(*each, requests, 1)
        print(
            "| Connections | Empty, a second | deciban | Ratio | Ratio by the server's CPU time |"
        )
        print("|---|---|---|---|---|")
        for n in (1, 16):
            pairs = [[one_round(*s, requests, n) for s in (bare, ours)] for _ in range(ROUNDS)]
            rates = [statistics.median(pair[side][0] for pair in pairs) for side in (0, 1)]
            ratios = [statistics.median(b[k] / a[k] for a, b in pairs) for k in (0, 1)]
            print("| {} | {:,.0f} | {:,.0f} | {:.0%} | {:.0%} |".format(n, *rates, *ratios))
        waits = waits_under_load(ours[0], sentences)
        print(f"Under load: median {statistics.median(waits):.1f} ms, longest {max(waits):.0f} ms")


if __name__ == "__main__":
    main()
