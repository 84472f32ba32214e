"""Posts the result of `uncut review --json` to a pull request, with each finding on its lines."""

import json
import os
import re
import sys
import urllib.error
import urllib.request
from itertools import count
from pathlib import Path
from typing import Any

# GitHub refuses a body of more than 65,536 characters.
MAX_BODY = 60_000
FILES_A_PAGE = 100
TIMEOUT_SECONDS = 60

Json = dict[str, Any]


def ask_github(path: str, body: Json | None = None) -> Any:
    pull = f"repos/{os.environ['GITHUB_REPOSITORY']}/pulls/{os.environ['PULL_NUMBER']}"
    request = urllib.request.Request(f"{os.environ['GITHUB_API_URL']}/{pull}/{path}")
    request.add_unredirected_header("Authorization", f"Bearer {os.environ['GITHUB_TOKEN']}")
    request.add_header("Accept", "application/vnd.github+json")
    if body is not None:
        request.data = json.dumps(body).encode()
        request.add_header("Content-Type", "application/json")
    with urllib.request.urlopen(request, timeout=TIMEOUT_SECONDS) as response:
        return json.load(response)


def hunks_by_file() -> dict[str, list[range]]:
    """The lines on which GitHub takes a comment."""
    hunks: dict[str, list[range]] = {}
    for page in count(1):
        files = ask_github(f"files?per_page={FILES_A_PAGE}&page={page}")
        for file in files:
            heads = re.findall(r"(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@", file.get("patch", ""))
            hunks[file["filename"]] = [range(int(start), int(start) + int(length or 1)) for start, length in heads]
        if len(files) < FILES_A_PAGE:
            break
    return hunks


def place_of(finding: Json, hunks: dict[str, list[range]]) -> Json | None:
    """The finding's lines, as far as they lie in one hunk."""
    lines = finding["code_location"]["line_range"]
    for hunk in hunks.get(finding["path"], []):
        first, last = max(lines["start"], hunk.start), min(lines["end"], hunk.stop - 1)
        if first <= last:
            span = {"start_line": first, "start_side": "RIGHT"} if first < last else {}
            return {"path": finding["path"], "line": last, "side": "RIGHT", **span}
    return None


def describe(finding: Json, *, with_place: bool) -> str:
    title, location = finding["title"], finding["code_location"]
    if finding["priority"] is not None and not title.startswith("[P"):
        title = f"[P{finding['priority']}] {title}"
    if with_place:
        title += f" ({finding['path'] or location['absolute_file_path']}:{location['line_range']['start']})"
    return f"{title}\n\n{finding['body']}"


def as_code(text: str) -> list[str]:
    """Indented, the model's text is a code block, and so mentions nobody and loads nothing. Each part fits a body."""
    half = MAX_BODY // 2
    lines = [line[start : start + half] for line in text.splitlines() for start in range(0, len(line) or 1, half)]
    parts = [""]
    for line in lines:
        if len(parts[-1]) + len(line) > MAX_BODY:
            parts.append("")
        parts[-1] += f"    {line}\n"
    return [part.removesuffix("\n") for part in parts]


def post(review: Json, hunks: dict[str, list[range]]) -> None:
    comments: list[Json] = []
    parts = [review["overall_explanation"]]
    for finding in review["findings"]:
        if place := place_of(finding, hunks):
            comments += [{**place, "body": body} for body in as_code(describe(finding, with_place=False))]
        else:
            parts.append(describe(finding, with_place=True))
    for body in as_code("\n\n".join([f"Verdict: {review['overall_correctness']}.", review["coverage"], *parts])):
        posted = {"commit_id": os.environ["HEAD_SHA"], "event": "COMMENT", "body": body, "comments": comments}
        ask_github("reviews", posted)
        comments = []


def main() -> None:
    review = json.loads(Path(os.environ["REVIEW_FILE"]).read_text())
    try:
        post(review, hunks_by_file())
    except urllib.error.HTTPError as error:
        if error.code != 422:
            raise
        # A push since then may have moved the lines.
        post(review, {})


if __name__ == "__main__":
    try:
        main()
    except urllib.error.URLError as failure:
        print(f"::error title=uncut::The review was not posted ({failure}). The job needs `pull-requests: write`.")
        sys.exit(1)
