"""Loads a server of its own on loopback, and compares it with infer.

throughput  32 clients, each with one sentence at a time
latency     one client, beside infer on a pipe, and then beside a long request
endurance   valid, malformed and abandoned requests, mixed
"""

import argparse
import contextlib
import http.client
import json
import random
import re
import socket
import statistics
import struct
import subprocess
import time
from collections import Counter
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from workloads import BINARY, run

CLIENTS = 32
MALFORMED = [
    b"\x16\x03\x01\x02\x00\r\n\r\n",
    b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99999999\r\n\r\n",
    b'POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\n\r\n{"q":',
    b"POST /translate HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\nzz\r\n",
    b"GET /translate?q=%FF&source=en&target=de HTTP/1.1\r\nHost: localhost\r\n\r\n",
    b"GET /" + b"a" * 100_000 + b" HTTP/1.1\r\n\r\n",
]


@dataclass
class Server:
    port: int
    pid: int

    def connect(self) -> http.client.HTTPConnection:
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=300)

    def resident_mib(self) -> int:
        return int(re.findall(r"VmRSS:\s*(\d+)", Path(f"/proc/{self.pid}/status").read_text())[0]) >> 10


@contextlib.contextmanager
def serving(program: list[str]) -> Iterator[Server]:
    with subprocess.Popen([*program, "serve", "--port", "0"], stderr=subprocess.PIPE, text=True) as process:
        try:
            port = next(
                int(found[1]) for line in process.stderr or [] if (found := re.search(r"http://[\d.]+:(\d+)", line))
            )
            yield Server(port, process.pid)
        finally:
            process.terminate()
        assert process.wait() == 0


def body_for(text: str | list[str]) -> bytes:
    return json.dumps({"q": text, "source": "en", "target": "de"}).encode()


def translate(connection: http.client.HTTPConnection, text: str | list[str]) -> Any:
    """None if the server is too busy."""
    connection.request("POST", "/translate", body_for(text), {"Content-Type": "application/json"})
    response = connection.getresponse()
    answer = json.loads(response.read())
    return None if response.status == 429 else answer["translatedText"]


def throughput(program: list[str], server: Server, file: Path, lines: list[str]) -> None:
    ratios = []
    for _ in range(3):
        result = run([*program, "infer", "--features_file", str(file), "--log_prediction_time"])
        of_infer = float(re.findall(r"([\d.]+) lines a second", result.stderr)[0])
        work, answers = iter(list(enumerate(lines))), [""] * len(lines)

        def client(work: Iterator[tuple[int, str]] = work, answers: list[str] = answers) -> None:
            connection = server.connect()
            for place, line in work:
                answers[place] = translate(connection, line)

        start = time.monotonic()
        with ThreadPoolExecutor(CLIENTS) as pool:
            for future in [pool.submit(client) for _ in range(CLIENTS)]:
                future.result()
        rate = len(lines) / (time.monotonic() - start)
        ratios.append(rate / of_infer)
        same = sum(a == b for a, b in zip(answers, result.stdout.splitlines(), strict=True))
        print(f"infer: {of_infer:.1f} lines a second. The server: {rate:.1f}, and {same} of {len(lines)} are infer's.")
    print(f"The median share is {statistics.median(ratios):.0%}.")


def latency(program: list[str], server: Server, lines: list[str]) -> None:
    connection, alone, added = server.connect(), [], []
    pipe = subprocess.PIPE
    with subprocess.Popen(
        [*program, "infer", "--features_file", "-"],
        stdin=pipe,
        stdout=pipe,
        stderr=subprocess.DEVNULL,
        text=True,
        bufsize=1,
    ) as infer:
        assert infer.stdin
        assert infer.stdout
        for line in lines[:60]:
            time.sleep(0.25)  # Until the other program's threads have stopped spinning.
            start = time.monotonic()
            infer.stdin.write(line + "\n")
            infer.stdout.readline()
            of_infer = time.monotonic() - start
            time.sleep(0.25)
            start = time.monotonic()
            translate(connection, line)
            alone.append(time.monotonic() - start)
            added.append(alone[-1] - of_infer)
    whole, more = (1000 * statistics.median(times) for times in (alone, added))
    print(f"One request takes {whole:.1f} ms, which is {more:+.1f} ms over infer.")
    with ThreadPoolExecutor(1) as pool:
        start, waits = time.monotonic(), list[float]()
        long = pool.submit(translate, server.connect(), lines[:500])
        while not long.done():
            time.sleep(0.3)
            sent = time.monotonic()
            translate(connection, lines[len(waits)])
            waits.append(time.monotonic() - sent)
    print(f"Beside a request of {time.monotonic() - start:.1f} s,", end=" ")
    print(f"one takes {statistics.median(waits):.2f} s, and {max(waits):.2f} s at most.")


def endure(server: Server, lines: list[str], seed: int, end: float) -> Counter[str]:
    """Each text ends with a code that no other has, and that comes back whatever the model makes of the rest."""
    generator, counts = random.Random(seed), Counter[str]()
    connection = server.connect()
    while time.monotonic() < end:
        kind = generator.choices(["one text", "a list", "malformed", "abandoned", "cut short"], [10, 1, 3, 3, 2])[0]
        codes = [
            f"[X{generator.randrange(10**6)}X]" for _ in range(1 if kind == "one text" else generator.randint(1, 20))
        ]
        texts = [f"{generator.choice(lines)} {code}" for code in codes]
        if kind in ("one text", "a list"):
            answers = translate(connection, texts)
            is_own = answers is None or [re.findall(r"\[X\d+X\]", each) for each in answers] == [
                [code] for code in codes
            ]
            counts["too busy" if answers is None else kind if is_own else "WRONG"] += 1
            continue
        whole = b"POST /translate HTTP/1.1\r\nHost: localhost\r\nContent-Length: %d\r\n\r\n%s" % (
            len(body_for(texts)),
            body_for(texts),
        )
        with socket.create_connection(("127.0.0.1", server.port), timeout=60) as raw:
            raw.sendall(
                generator.choice(MALFORMED) if kind == "malformed" else whole if kind == "abandoned" else whole[:-9]
            )
            counts[kind if kind != "malformed" or raw.recv(100).startswith(b"HTTP/1.1 4") else "WRONG"] += 1
            time.sleep(generator.random() / 10)
            raw.setsockopt(
                socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", generator.randrange(2), 0)
            )  # Half are reset.
    return counts


def endurance(server: Server, lines: list[str], seconds: float) -> None:
    end, sizes = time.monotonic() + seconds, []
    with ThreadPoolExecutor(CLIENTS) as pool:
        clients = [pool.submit(endure, server, lines, seed, end) for seed in range(CLIENTS)]
        for _ in range(10):
            time.sleep(seconds / 10)
            sizes.append(server.resident_mib())
        print("Requests:", dict(sum((client.result() for client in clients), Counter[str]())))
    print("Resident MiB after each tenth:", *sizes)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model", help="one from English to German")
    parser.add_argument("sources", type=Path, help="a plain text file")
    parser.add_argument("parts", nargs="+", choices=["throughput", "latency", "endurance"])
    parser.add_argument("--seconds", type=float, default=600, help="of endurance")
    parser.add_argument("--binary", default=str(BINARY))
    parser.add_argument("--set", nargs="+", default=[], help="settings for both programs")
    options = parser.parse_args()
    program = [
        options.binary,
        "--checkpoint_path",
        options.model,
        "--set",
        "data={source_language: en, target_language: de}",
        *options.set,
    ]
    lines = options.sources.read_text().splitlines()
    with serving(program) as server:
        if "throughput" in options.parts:
            throughput(program, server, options.sources, lines)
        if "latency" in options.parts:
            latency(program, server, lines)
        if "endurance" in options.parts:
            endurance(server, lines, options.seconds)


if __name__ == "__main__":
    main()
