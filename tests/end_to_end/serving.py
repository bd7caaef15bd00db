"""nmt-train serve, started on a free port of loopback."""

import os
import re
import socket
import subprocess
from contextlib import contextmanager
from dataclasses import dataclass

import requests


@dataclass
class Server:
    process: subprocess.Popen
    port: int
    log: str

    @property
    def url(self):
        return f"http://127.0.0.1:{self.port}/"

    def post(self, path="translate", status=200, headers=None, **fields):
        response = requests.post(
            self.url + path, json={"source": "en", "target": "de"} | fields, headers=headers, timeout=60
        )
        assert response.status_code == status, response.text
        return response.json()

    def get(self, path, **options):
        return requests.get(self.url + path, timeout=60, **options)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=60)


@contextmanager
def serving(command, folder, key=None):
    """Afterwards the server has stopped, and its `log` is whole."""
    environment = os.environ | ({"NMT_TRAIN_API_KEY": key} if key else {})
    with subprocess.Popen(
        [*command, "--port", "0"], cwd=folder, env=environment, stderr=subprocess.PIPE, text=True
    ) as process:
        try:
            log = ""
            while not (found := re.search(r"Listening: +http://[\d.]+:(\d+)", log)):
                line = process.stderr.readline()
                assert line, log
                log += line
            server = Server(process, int(found[1]), log)
            yield server
            process.terminate()
            server.log += process.stderr.read()
            assert process.wait() == 0, server.log
        finally:
            process.kill()
