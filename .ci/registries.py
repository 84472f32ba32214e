"""A package registry for each toolchain, as files behind one web server. Each holds a package `dep` that gives 42."""

import base64
import functools
import hashlib
import io
import json
import tarfile
import threading
import zipfile
from collections.abc import Mapping
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

# Only the hosts file of the test's own namespaces knows the name, and only their loopback has the address.
HOST, ADDRESS = "registry.test", "203.0.113.1"
URL = f"http://{HOST}"


def write(folder: Path, files: Mapping[str, str | bytes]) -> None:
    for name, content in files.items():
        path = folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content.encode() if isinstance(content, str) else content)


def zipped(files: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def tarred(files: Mapping[str, str]) -> bytes:
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w:gz") as archive:
        for name, content in files.items():
            entry = tarfile.TarInfo(name)
            entry.size = len(content)
            archive.addfile(entry, io.BytesIO(content.encode()))
    return buffer.getvalue()


def coordinates(name: str) -> str:
    return f"<groupId>test</groupId><artifactId>{name}</artifactId><version>1</version>"


def pom(name: str, rest: str) -> str:
    return f"<project><modelVersion>4.0.0</modelVersion>{coordinates(name)}{rest}</project>"


def python_files() -> dict[str, str | bytes]:
    wheel = {
        "dep.py": "print(42)",
        "dep-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: dep\nVersion: 1\n",
        "dep-1.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        "dep-1.dist-info/RECORD": "",
    }
    name = "dep-1-py3-none-any.whl"
    return {"pypi/dep/index.html": f'<a href="{name}">{name}</a>', f"pypi/dep/{name}": zipped(wheel)}


def npm_files() -> dict[str, str | bytes]:
    package = {"name": "dep", "version": "1.0.0"}
    archive = tarred({"package/package.json": json.dumps(package), "package/index.js": "console.log('42')"})
    digest = base64.b64encode(hashlib.sha512(archive).digest()).decode()
    version = {**package, "dist": {"tarball": f"{URL}/npm/dep.tgz", "integrity": f"sha512-{digest}"}}
    index = {"name": "dep", "dist-tags": {"latest": "1.0.0"}, "versions": {"1.0.0": version}}
    return {"npm/dep": json.dumps(index), "npm/dep.tgz": archive}


def cargo_files() -> dict[str, str | bytes]:
    manifest = '[package]\nname = "dep"\nversion = "1.0.0"\n'
    archive = tarred({"dep-1.0.0/Cargo.toml": manifest, "dep-1.0.0/src/lib.rs": "pub const N: u8 = 42;"})
    entry = {"name": "dep", "vers": "1.0.0", "deps": [], "features": {}, "cksum": hashlib.sha256(archive).hexdigest()}
    # As at crates.io, the files are on another host than the index.
    config = json.dumps({"dl": f"http://files.{HOST}/crates"})
    return {"cargo/config.json": config, "cargo/3/d/dep": json.dumps(entry), "crates/dep/1.0.0/download": archive}


def go_files() -> dict[str, str | bytes]:
    module, folder = "module example.test/dep\n", "go/example.test/dep/@v"
    source = {"example.test/dep@v1.0.0/go.mod": module, "example.test/dep@v1.0.0/a.go": "package dep\nconst N = 42\n"}
    return {
        f"{folder}/list": "v1.0.0\n",
        f"{folder}/v1.0.0.info": '{"Version": "v1.0.0"}',
        f"{folder}/v1.0.0.mod": module,
        f"{folder}/v1.0.0.zip": zipped(source),
    }


def maven_files() -> dict[str, str | bytes]:
    return {
        "maven/test/dep/1/dep-1.pom": pom("dep", ""),
        "maven/test/dep/1/dep-1.jar": zipped({"answer.txt": "42\n"}),
        "maven/test/parent/1/parent-1.pom": pom(
            "parent", "<packaging>pom</packaging><properties><n>42</n></properties>"
        ),
    }


class QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, format: str, *args: Any) -> None:
        """Keeps requests out of the output."""


def serve(folder: Path) -> None:
    """Serves until the program ends."""
    write(folder, python_files() | npm_files() | cargo_files() | go_files() | maven_files())
    server = ThreadingHTTPServer((ADDRESS, 80), functools.partial(QuietHandler, directory=str(folder)))
    threading.Thread(target=server.serve_forever, daemon=True).start()
