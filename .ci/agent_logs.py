"""Runs Claude Code or pi against a scripted model, and checks the audit against what the model really received.

Usage: agent_logs.py UNCUT PROGRAM OUT, where only loopback is up. The log is left in OUT, and those in
crates/audit/tests/chat_logs are compressed copies of them.
"""

import json
import os
import subprocess
import sys
import tempfile
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from scripted import Call, Model, expect

ANSWER = "All is well."
PROMPT = "Review spec.txt."
PIPED = "make test 2>&1 | tail -2"
FILE_LINES = {"left": 3000, "log": 1200, "spec": 90}
# So many lines take the agent two reads.
TWO_READS = {"claude": 2000, "pi": 1200}


def claude_calls(project: Path) -> list[Call]:
    def read(name: str, **window: int) -> Call:
        return "Read", {"file_path": str(project / f"{name}.txt"), **window}

    commands = ["cat log.txt", "head -300 log.txt; false", PIPED]
    reads = [read("left"), read("finished"), read("finished", offset=700), read("spec", limit=20)]
    return reads + [("Bash", {"command": command}) for command in commands]


def pi_calls() -> list[Call]:
    def read(name: str, **window: int) -> Call:
        return "read", {"path": f"{name}.txt", **window}

    commands = ["cat log.txt", "cat log.txt; false", PIPED]
    reads = [read("left"), read("finished"), read("finished", offset=700), read("spec", limit=20)]
    return reads + [("bash", {"command": command}) for command in commands]


def serve_messages(calls: list[Call], results: list[str]) -> str:
    """Anthropic's Messages API. `results` is kept equal to the tool results of the latest request."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self) -> None:
            body = json.loads(self.rfile.read(int(self.headers["content-length"])))
            self.send_response(200)
            lists = [message["content"] for message in body["messages"] if isinstance(message["content"], list)]
            seen = [json.dumps(block["content"]) for blocks in lists for block in blocks if "tool_use_id" in block]
            is_agent = bool(body.get("tools"))
            if is_agent:
                results[:] = seen
            self.send_header("content-type", "text/event-stream")
            self.end_headers()
            for event in events(len(seen), calls[len(seen)] if is_agent and len(seen) < len(calls) else None):
                self.wfile.write(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode())

        def log_message(self, format: str, *args: Any) -> None:
            """Keeps requests out of the output."""

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"


def events(step: int, call: Call | None) -> list[dict[str, Any]]:
    usage = {"input_tokens": 600, "cache_read_input_tokens": 400, "output_tokens": 1}
    message = {"id": f"msg_{step}", "type": "message", "role": "assistant", "model": "claude-sonnet-4-6"}
    blocks: list[tuple[dict[str, Any], dict[str, Any]]] = [
        ({"type": "text", "text": ""}, {"type": "text_delta", "text": "Looking." if call else ANSWER})
    ]
    if call:
        start = {"type": "tool_use", "id": f"call_{step}", "name": call[0], "input": {}}
        blocks.append((start, {"type": "input_json_delta", "partial_json": json.dumps(call[1])}))
    stream: list[dict[str, Any]] = [{"type": "message_start", "message": {**message, "content": [], "usage": usage}}]
    for index, (start, delta) in enumerate(blocks):
        stream.append({"type": "content_block_start", "index": index, "content_block": start})
        stream.append({"type": "content_block_delta", "index": index, "delta": delta})
        stream.append({"type": "content_block_stop", "index": index})
    stop = {"stop_reason": "tool_use" if call else "end_turn"}
    return [*stream, {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}}, {"type": "message_stop"}]


def run_claude(program: str, project: Path, environment: dict[str, str]) -> list[str]:
    results: list[str] = []
    provider = {"ANTHROPIC_BASE_URL": serve_messages(claude_calls(project), results), "ANTHROPIC_API_KEY": "none"}
    command = [program, "-p", PROMPT, "--model", "claude-sonnet-4-6", "--allowedTools", "Bash,Read"]
    quiet = {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"}
    run(command, project, environment | provider | quiet)
    return results


def run_pi(program: str, project: Path, environment: dict[str, str]) -> list[str]:
    calls = pi_calls()
    model = Model(lambda request: calls[len(request.results)] if len(request.results) < len(calls) else ANSWER)
    models = [{"id": "gpt-5.5", "contextWindow": 272000}]
    provider = {"baseUrl": model.url, "api": "openai-completions", "apiKey": "none", "models": models}
    settings = Path(environment["HOME"], ".pi/agent/models.json")
    settings.parent.mkdir(parents=True)
    settings.write_text(json.dumps({"providers": {"scripted": provider}}))
    command = [program, "--provider", "scripted", "--model", "gpt-5.5", "-p", PROMPT]
    run(command, project, environment | {"PI_OFFLINE": "1"})
    return model.requests[-1].results


def run(command: list[str], cwd: Path, environment: dict[str, str]) -> str:
    done = subprocess.run(
        command, cwd=cwd, env=environment, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=120
    )
    expect(f"{Path(command[0]).name} runs", done.returncode == 0, done.stdout + done.stderr)
    return done.stdout


def is_conversation(line: str) -> bool:
    """The other records hold the agent's own prompts, which are not ours to copy."""
    record = json.loads(line)
    kind = record.get("attachment", {}).get("type") or record.get("message", {}).get("role") or record["type"]
    return kind in ("session", "user", "assistant", "toolResult", "read_truncation_notice")


def main(uncut: str, program: str, out: Path) -> None:
    name = Path(program).name
    home = Path(tempfile.mkdtemp(dir=out))
    project = home / "project"
    project.mkdir()
    for file, lines in (FILE_LINES | {"finished": TWO_READS[name]}).items():
        (project / f"{file}.txt").write_text("".join(f"{file}#{n:04} {'word ' * 10}\n" for n in range(1, lines + 1)))
    (project / "Makefile").write_text("test:\n\t@echo '1 failed, 2 passed'; false\n")
    environment = {"HOME": str(home), "PATH": os.environ["PATH"], "TMPDIR": str(home)}
    results = (run_claude if name == "claude" else run_pi)(program, project, environment)

    (session,) = json.loads(run([uncut, "audit", "--json"], project, environment))["sessions"]
    kept = filter(is_conversation, Path(session["path"]).read_text().splitlines(keepends=True))
    (out / f"{name}.jsonl").write_text("".join(kept).replace(str(home), "/home/user").replace(home.name, "user"))
    last_lines = [3000, TWO_READS[name], TWO_READS[name], 20, 1200, 300 if name == "claude" else 1200]
    first_lines = [1, 1, 700, 1, 1, 1]
    # A result is whole if it has its first line, a middle one and its last.
    lacking = [
        f"call_{step}"
        for step, (text, first, last) in enumerate(zip(results, first_lines, last_lines, strict=False))
        if not all(f"#{line:04}" in text for line in (first, (first + last) // 2, last))
    ]
    rests = {cut["call_id"]: cut["rest"] for cut in session["cuts"]}
    expect(f"{name}: the audit names the outputs that came cut", len(lacking) == 4 and list(rests) == lacking, rests)
    expect(f"{name}: only one was read on", [call for call in rests if rests[call] == "read"] == ["call_1"], rests)
    usage = [session[key] for key in ("model_requests", "input_tokens", "cached_input_tokens", "output_tokens")]
    expect(f"{name}: each request counts once", usage == [8, 8000, 3200, 80], usage)
    partial = session["partial_reads"][0]
    is_spec = (partial["lines_read"], partial["total_lines"], partial["named"]) == (20, 90, True)
    expect(f"{name}: the file that was read in part is named", is_spec, partial)
    failures = [(failure["command"], failure["answer"]) for failure in session["hidden_failures"]]
    expect(f"{name}: the failure behind tail is found", failures == [(PIPED, ANSWER)], failures)


if __name__ == "__main__":
    main(sys.argv[1], sys.argv[2], Path(sys.argv[3]))
