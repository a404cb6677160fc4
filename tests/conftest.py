import http.server
import os
import threading
from contextlib import suppress
from itertools import product
from pathlib import Path

import pytest
import torch
from filelock import FileLock, Timeout

import zoo
from zoo.cli import main
from zoo.training.recipes import MODELS

torch.set_num_threads(1)  # the models are tiny
os.environ.setdefault("OMP_NUM_THREADS", "1")  # and so are those of the processes that tests start
os.environ.setdefault("TRITON_INTERPRET", str(int(not torch.cuda.is_available())))
DATA = os.environ.get("ZOO_DATA") and Path(os.environ["ZOO_DATA"]).resolve()


def read(name, content, **choices):
    """The documents of a file with this name and content."""
    Path(name).write_bytes(content if isinstance(content, bytes) else content.encode())
    return list(zoo.read(name, **choices))


@pytest.fixture(autouse=True)
def isolated(tmp_path, monkeypatch):
    """No test reads or writes the user's caches, or the checkout."""
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.delenv("ZOO_DATA", raising=False)
    monkeypatch.chdir(tmp_path)
    torch.manual_seed(0)


@pytest.fixture
def data():
    if not DATA or not (DATA / "gutbrainie/scorer").is_dir():
        pytest.skip("needs the corpora and the scorer's reference files: set ZOO_DATA")
    return DATA


@pytest.fixture(scope="session")
def cases():
    return Path(__file__).parent / "cases"


@pytest.fixture(scope="session")
def trained(tmp_path_factory):
    """A debug checkpoint of every model, by name. Parallel workers share the folder, and the work."""
    base = tmp_path_factory.getbasetemp()
    root = (base.parent if "PYTEST_XDIST_WORKER" in os.environ else base) / "checkpoints"
    for timeout, model in product([0, -1], MODELS):  # first those that nobody is training, then wait for the rest
        with suppress(Timeout), FileLock(root / f"{model}.lock", timeout):
            if not (root / model / "config.json").exists():
                assert main(["train", "--model", model, "--preset", "debug", "--output", str(root / model)]) == 0
    return {model: root / model for model in MODELS}


@pytest.fixture
def run(capsys):
    """Run a command that must succeed; returns what it printed."""

    def run(*argv):
        status = main([str(word) for word in argv])
        printed = capsys.readouterr()
        assert status == 0, printed.err
        return printed

    return run


@pytest.fixture
def refused(capsys):
    """Run a command that must fail with status 2 and one line of error; returns the line."""

    def refused(*argv):
        capsys.readouterr()
        assert main([str(word) for word in argv]) == 2
        lines = capsys.readouterr().err.splitlines()
        assert [line for line in lines if line.startswith("error: ")] == lines[-1:]
        return lines[-1]

    return refused


@pytest.fixture
def server():
    """A local web server for `server.files`, {path: bytes}. A path in `server.cut` is dropped halfway."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_HEAD(self):
            content = site.files.get(self.path)
            self.send_response(404 if content is None else 200)
            self.send_header("Content-Length", str(len(content or b"")))
            self.send_header("ETag", f'"{abs(hash(content)):x}"')
            self.send_header("X-Repo-Commit", "c" * 40)
            if content is None and site.error_codes:
                known = any(path.startswith(self.path.partition("/resolve/")[0]) for path in site.files)
                self.send_header("X-Error-Code", "EntryNotFound" if known else "RepoNotFound")
            self.end_headers()
            return content or b""

        def do_GET(self):
            site.fetched.append(self.path)
            content = self.do_HEAD()
            self.wfile.write(content[: len(content) // 2] if self.path in site.cut else content)

        def log_message(self, *args):
            pass

    site = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    site.files, site.cut, site.fetched, site.url = {}, set(), [], f"http://127.0.0.1:{site.server_port}"
    site.error_codes = True  # as the hub sends with a 404; a mirror may not
    threading.Thread(target=site.serve_forever, args=(0.01,), daemon=True).start()
    yield site
    site.shutdown()
    site.server_close()
