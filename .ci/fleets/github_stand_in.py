"""A stand-in for the two calls of GitHub's API that post a review. Like GitHub, it refuses a line outside the diff."""

import json
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer
from typing import Any
from urllib.parse import parse_qs, urlsplit

TOKEN = "stand-in-token"
PULL = "/repos/owner/name/pulls/7"


def git(*arguments: str) -> str:
    return subprocess.run(["git", *arguments], check=True, capture_output=True, text=True).stdout


def hunk_of(patch: str, wanted: int) -> int | None:
    """The number of the hunk that has this line of the new file."""
    hunk = line = 0
    for text in patch.splitlines():
        if text.startswith("@@"):
            hunk, line = hunk + 1, int(text.split("+")[1].split(" ")[0].split(",")[0])
        elif text[0] in " +":
            if line == wanted:
                return hunk
            line += 1
    return None


class GitHub:
    """Serves the pull request from `base` to HEAD in the working folder."""

    def __init__(self, base: str) -> None:
        names = git("diff", "--name-only", f"{base}...HEAD").splitlines()
        diffs = {name: git("diff", f"{base}...HEAD", "--", name) for name in names}
        self.patches = {name: diff[diff.index("@@") :] for name, diff in diffs.items()}
        self.head = git("rev-parse", "HEAD").strip()
        self.reviews: list[dict[str, Any]] = []
        self.takes_comments = True
        github = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                query = parse_qs(urlsplit(self.path).query)
                size, page = min(int(query["per_page"][0]), 100), int(query["page"][0])
                files = [{"filename": name, "patch": patch} for name, patch in github.patches.items()]
                self.answer(f"{PULL}/files", 200, files[(page - 1) * size : page * size])

            def do_POST(self) -> None:
                review = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
                if self.answer(f"{PULL}/reviews", 200 if github.accepts(review) else 422, {}) == 200:
                    github.reviews.append(review)

            def answer(self, path: str, status: int, body: object) -> int:
                if self.headers["Authorization"] != f"Bearer {TOKEN}":
                    status = 401
                elif urlsplit(self.path).path != path:
                    status = 404
                self.send_response(status)
                self.end_headers()
                self.wfile.write(json.dumps(body).encode())
                return status

            def log_message(self, format: str, *args: Any) -> None:
                pass

        server = HTTPServer(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()

    def accepts(self, review: dict[str, Any]) -> bool:
        def is_placed(comment: dict[str, Any]) -> bool:
            patch, first = self.patches.get(comment["path"], ""), comment.get("start_line")
            hunk = hunk_of(patch, comment["line"])
            is_span = first is None or (first < comment["line"] and hunk_of(patch, first) == hunk)
            return self.takes_comments and hunk is not None and is_span and len(comment["body"]) <= 65536

        is_whole = review["commit_id"] == self.head and review["event"] == "COMMENT" and len(review["body"]) <= 65536
        return is_whole and all(map(is_placed, review["comments"]))
