"""Downloads, from servers of the tests' own."""

import fcntl
import hashlib
import json
import os
import threading
from concurrent.futures import ThreadPoolExecutor
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from conftest import run, weights_of
from jobs import wait_until
from published import transformers, write_random_model

COMMIT = "c0" * 20
LARGE = "model.safetensors"


class Handler(BaseHTTPRequestHandler):
    """The hub has the small files, and redirects to a store for the large one."""

    def do_HEAD(self):
        self.do_GET()

    def do_GET(self):
        hub = self.server.hub
        name = self.path.rsplit("/", 1)[-1]
        hub.requests.append((self.server is hub.store, self.command, name, dict(self.headers)))
        files = hub.adapter_files if self.path.startswith("/org/adapter/") else hub.files
        content = files.get(name) if self.server is hub.store or self.path.startswith("/org/") else None
        if hub.busy and self.command == hub.busy[0][0] and name == LARGE:
            return self.answer(*hub.busy.pop(0)[1:])
        if self.server is hub.store and self.command == "HEAD":  # Its addresses are signed for GET.
            return self.answer(403)
        if self.server is hub.front and self.path.split("/")[4] not in (hub.revision, hub.commit):
            return self.answer(404, {"X-Error-Code": "RevisionNotFound"})
        if hub.status or content is None:
            return self.answer(hub.status or 404)
        if self.server is hub.store:
            return self.send_large(hub, content)
        headers = {"X-Repo-Commit": hub.commit}
        if name == LARGE:
            headers |= {
                "X-Linked-Etag": f'"{hub.digest or hashlib.sha256(content).hexdigest()}"',
                "X-Linked-Size": len(content),
            }
            return self.answer(302, headers | {"Location": f"http://localhost:{hub.store.server_port}/{name}"})
        digest = hashlib.sha1(b"blob %d\0" % len(content) + content).hexdigest()
        return self.answer(200, headers | {"ETag": f'W/"{digest}"'}, content)

    def send_large(self, hub, content):
        first = int(self.headers.get("Range", "bytes=0-")[6:-1]) if hub.has_ranges else 0
        headers = {"Content-Range": f"bytes {first}-{len(content) - 1}/{len(content)}"} if first else {}
        most = hub.cuts.pop(0) if hub.cuts and self.command == "GET" else None
        self.answer(206 if first else 200, headers, content[first:], most)

    def answer(self, status, headers=None, body=b"", most=None):
        self.send_response(status)
        for name, value in {**(headers or {}), "Content-Length": len(body)}.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body[:most])

    def log_message(self, *_):
        pass


class Hub:
    def __init__(self, model, folder):
        self.files = {path.name: path.read_bytes() for path in model.iterdir()}
        self.folder, self.requests, self.cuts = folder, [], []
        self.commit, self.status, self.digest, self.has_ranges = COMMIT, 0, None, True
        self.revision, self.busy, self.adapter_files = "main", [], {}
        self.front, self.store = self.servers = [ThreadingHTTPServer(("127.0.0.1", 0), Handler) for _ in range(2)]
        for server in self.servers:
            server.hub = self
            threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        self.endpoint = f"http://127.0.0.1:{self.front.server_port}"

    def fetch(self, output="model", name="org/model", status=0, options=(), **settings):
        environment = {key: value for key, value in os.environ.items() if not key.startswith("HF_")}
        environment |= {"HF_HOME": str(self.folder / "home"), "HF_ENDPOINT": self.endpoint, "no_proxy": "*", **settings}
        return run(
            "import", "--hub", name, *options, "--output_dir", self.folder / output, status=status, env=environment
        ).stderr

    def ranges(self):
        return [headers.get("Range") for stored, verb, _, headers in self.requests if stored and verb == "GET"]

    def close(self):
        for server in self.servers:
            server.shutdown()
            server.server_close()


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return write_random_model("t5", tmp_path_factory.mktemp("t5"))


@pytest.fixture
def hub(model, tmp_path):
    served = Hub(model, tmp_path)
    yield served
    served.close()


def test_a_download_is_cached_as_huggingface_hub_would_and_the_token_stays_with_its_host(hub, model, tmp_path):
    hub.fetch(HF_TOKEN="hf_secret")
    assert {(stored, headers.get("Authorization")) for stored, _, _, headers in hub.requests} == {
        (False, "Bearer hf_secret"),
        (True, None),
    }
    from huggingface_hub import hf_hub_download

    found = hf_hub_download("org/model", LARGE, cache_dir=tmp_path / "home/hub", local_files_only=True)
    with open(found, "rb") as cached:
        assert cached.read() == hub.files[LARGE]
    run("import", "--input_dir", model, "--output_dir", tmp_path / "direct")
    ours, direct = (weights_of(tmp_path / name / "ckpt-0") for name in ("model", "direct"))
    assert all((ours[name] == direct[name]).all() for name in direct)

    hub.requests.clear()
    hub.fetch("offline", HF_HUB_OFFLINE="1")
    assert not hub.requests
    hub.fetch("again")
    assert {verb for _, verb, _, _ in hub.requests} == {"HEAD"}
    hub.status = 401
    assert "The copy in the cache is used" in hub.fetch("withheld")
    hub.close()
    assert "The copy in the cache is used" in hub.fetch("unreachable")


def test_a_broken_download_resumes_now_and_in_the_next_run(hub):
    hub.cuts = [1000, 2000, 0, 0, 0]
    assert "The same command resumes it" in hub.fetch(status=1)
    assert "HF_HUB_OFFLINE" in hub.fetch(status=2, HF_HUB_OFFLINE="1")
    hub.fetch()
    assert hub.ranges() == [None, "bytes=1000-", *["bytes=3000-"] * 4]


def test_a_download_starts_again_where_it_cant_resume_or_its_start_is_damaged(hub, tmp_path):
    hub.cuts = [1000, 0, 0, 0]
    hub.fetch(status=1)
    (partial,) = tmp_path.glob("home/hub/*/blobs/*.incomplete")
    partial.write_bytes(b"x" * 1000)
    hub.fetch()
    assert hub.ranges()[-2:] == ["bytes=1000-", None]
    hub.cuts, hub.has_ranges = [1000], False
    hub.fetch("second", HF_HOME=str(tmp_path / "other"))
    assert hub.ranges()[-3:] == [None, "bytes=1000-", None]


@pytest.mark.parametrize(
    ("change", "status", "cause"),
    [
        ({"digest": "0" * 64}, 1, "wrong checksum"),
        ({"digest": "../../../outside"}, 1, "gives no checksum"),
        ({"commit": "../../../outside"}, 1, "doesn't answer as"),
        ({"status": 401}, 2, "HF_TOKEN"),
        ({"status": 404}, 2, "has no model"),
        ({"busy": [("HEAD", 503, {"Retry-After": 9999})]}, 1, "status 503"),
    ],
)
def test_a_failure_names_its_cause_and_leaves_no_model(hub, change, status, cause, tmp_path):
    vars(hub).update(change)
    log = hub.fetch(status=status, HF_TOKEN="hf_secret")
    assert cause in log
    assert "hf_secret" not in log
    assert not [*tmp_path.rglob(LARGE), *tmp_path.rglob("outside*"), *tmp_path.rglob("*.incomplete")]


def test_what_cant_be_used_is_refused_before_the_weights_are_fetched(hub):
    assert "is not a model's name" in hub.fetch(name="../model", status=2)
    assert not hub.requests
    hub.files["config.json"] = json.dumps({"model_type": "bart"}).encode()
    assert "model_type is 'bart'" in hub.fetch(status=2)
    assert {name for _, _, name, _ in hub.requests} == {"config.json"}


def test_a_busy_hub_is_waited_for(hub):
    hub.busy = [("HEAD", 503), ("GET", 429, {"Retry-After": 1}), ("GET", 429, {"RateLimit": '"resolvers";r=0;t=2'})]
    log = hub.fetch()
    assert [line.split()[-2] for line in log.splitlines() if "Trying again" in line] == ["0.5", "1", "2"]


def test_the_variables_mean_what_they_do_to_huggingface_hub(hub, tmp_path):
    def tokens_sent(output, **settings):
        hub.requests.clear()
        hub.fetch(output, HF_TOKEN_PATH=str(tmp_path / "token"), **settings)
        return {headers.get("Authorization") for stored, _, _, headers in hub.requests if not stored}

    (tmp_path / "token").write_text("hf_saved\n")
    assert tokens_sent("a") == {"Bearer hf_saved"}
    assert tokens_sent("b", HF_HUB_DISABLE_IMPLICIT_TOKEN="1", HF_TOKEN="hf_secret") == {None}
    assert tokens_sent("c", TRANSFORMERS_OFFLINE="1") == set()


def test_a_revision_is_fetched_and_found_again_by_either_program(hub, tmp_path):
    from huggingface_hub import hf_hub_download

    hub.revision = "refs%2Fpr%2F4"
    assert "has no revision 'v2'" in hub.fetch(status=2, options=["--revision", "v2"])
    assert "is not a revision" in hub.fetch(status=2, options=["--revision", "../../x"])
    hub.fetch(options=["--revision", "refs/pr/4"])
    assert COMMIT in hf_hub_download(
        "org/model", LARGE, revision="refs/pr/4", cache_dir=tmp_path / "home/hub", local_files_only=True
    )
    hub.fetch("by commit", options=["--revision", COMMIT], HF_HUB_OFFLINE="1")
    assert "not in Hugging Face's cache" in hub.fetch("main", status=2, HF_HUB_OFFLINE="1")


def test_a_file_that_another_program_is_fetching_is_waited_for(hub, tmp_path):
    digest = hashlib.sha256(hub.files[LARGE]).hexdigest()
    locks = tmp_path / "home/hub/.locks/models--org--model"
    locks.mkdir(parents=True)
    with ThreadPoolExecutor() as pool:
        with open(locks / f"{digest}.lock", "w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            fetching = pool.submit(hub.fetch)
            wait_until(lambda: any(name == LARGE for _, _, name, _ in hub.requests))
            (tmp_path / "home/hub/models--org--model/blobs" / digest).write_bytes(hub.files[LARGE])
        fetching.result()
    assert hub.ranges() == []


def test_a_repository_with_an_adapter_brings_its_model(hub, model, tmp_path):
    peft = pytest.importorskip("peft")
    base = transformers.AutoModelForSeq2SeqLM.from_pretrained(model)
    adapted = peft.get_peft_model(base, peft.LoraConfig(r=2, init_lora_weights=False))
    adapted.peft_config["default"].base_model_name_or_path = "org/model"
    adapted.save_pretrained(tmp_path / "adapter", save_embedding_layers=False)
    hub.adapter_files = {path.name: path.read_bytes() for path in (tmp_path / "adapter").iterdir()}
    hub.fetch(name="org/adapter")
    hub.fetch("offline", name="org/adapter", HF_HUB_OFFLINE="1")
    run("import", "--input_dir", model, "--adapter", tmp_path / "adapter", "--output_dir", tmp_path / "direct")
    ours, direct = (weights_of(tmp_path / name / "ckpt-0") for name in ("model", "direct"))
    assert all((ours[name] == direct[name]).all() for name in direct)
