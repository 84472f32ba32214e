"""Runs uncut through LiteLLM's proxy to stand-ins for Anthropic, Bedrock and Mistral, which are as strict as those."""

import binascii
import itertools
import json
import os
import re
import secrets
import struct
import subprocess
import sys
import threading
import time
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from scripted import encode, expect, shell

Json = dict[str, Any]
NAME, ARGUMENTS = shell("echo found-$((6 * 7))")
received: list[Json] = []


def fault_in(path: str, body: Json) -> str | None:
    if "/chat/" in path:
        if ("tool", "user") in itertools.pairwise(message["role"] for message in body["messages"]):
            return "Unexpected role 'user' after role 'tool'"
        ids = [message["tool_call_id"] for message in body["messages"] if message["role"] == "tool"]
        return None if all(re.fullmatch("[a-zA-Z0-9]{9}", name) for name in ids) else "Bad tool call id"
    if "cache_control" in body:
        return "cache_control: Extra inputs are not permitted"
    if len(re.findall("cache_control|cachePoint", json.dumps(body))) > 4:
        return "A maximum of 4 blocks with cache_control may be provided."
    return None


def anthropic_stream(calls: bool) -> bytes:
    block: Json = {"type": "text", "text": ""}
    delta = {"type": "text_delta", "text": "It is 42."}
    if calls:
        block = {"type": "tool_use", "id": "toolu_1", "name": NAME, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(ARGUMENTS)}
    usage = {"input_tokens": 100, "cache_read_input_tokens": 400, "cache_creation_input_tokens": 50, "output_tokens": 1}
    message = {"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage}
    stop = {"stop_reason": "tool_use" if calls else "end_turn"}
    events: list[Json] = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": 10}},
        {"type": "message_stop"},
    ]
    return "".join(f"event: {event['type']}\ndata: {json.dumps(event)}\n\n" for event in events).encode()


def bedrock_frame(kind: str, payload: Json) -> bytes:
    pairs = {":event-type": kind, ":message-type": "event", ":content-type": "application/json"}
    headers = b"".join(
        struct.pack(f">B{len(n)}sBH{len(v)}s", len(n), n.encode(), 7, len(v), v.encode()) for n, v in pairs.items()
    )
    data = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(data), len(headers))
    frame = prelude + struct.pack(">I", binascii.crc32(prelude)) + headers + data
    return frame + struct.pack(">I", binascii.crc32(frame))


def bedrock_stream(calls: bool) -> bytes:
    first = {"contentBlockIndex": 0}
    events: list[tuple[str, Json]] = [("contentBlockDelta", {**first, "delta": {"text": "It is 42."}})]
    if calls:
        events = [
            ("contentBlockStart", {**first, "start": {"toolUse": {"toolUseId": "tooluse_1", "name": NAME}}}),
            ("contentBlockDelta", {**first, "delta": {"toolUse": {"input": json.dumps(ARGUMENTS)}}}),
        ]
    counts = {"inputTokens": 100, "outputTokens": 10, "totalTokens": 560}
    cached = {"cacheReadInputTokens": 400, "cacheWriteInputTokens": 50}
    events += [
        ("contentBlockStop", first),
        ("messageStop", {"stopReason": "tool_use" if calls else "end_turn"}),
        ("metadata", {"usage": counts | cached, "metrics": {"latencyMs": 1}}),
    ]
    return b"".join(itertools.starmap(bedrock_frame, [("messageStart", {"role": "assistant"}), *events]))


class Upstream(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        received.append(body)
        calls, fault = "found-42" not in json.dumps(body), fault_in(self.path, body)
        if fault:
            answer = json.dumps({"error": {"type": "invalid_request_error", "message": fault}}).encode()
        elif "converse" in self.path:
            answer = bedrock_stream(calls)
        elif "/chat/" in self.path:
            answer = encode((NAME, ARGUMENTS) if calls else "It is 42.", "abcdefgh1").encode()
            answer = answer.replace(b'{"choices"', b'{"id": "c", "created": 1, "model": "m", "choices"')
        else:
            answer = anthropic_stream(calls)
        self.send_response(400 if fault else 200)
        self.send_header("content-type", "application/json" if fault else "text/event-stream")
        self.end_headers()
        self.wfile.write(answer)

    def log_message(self, format: str, *args: Any) -> None:
        """Keeps requests out of the output."""


def start_proxy(program: str, port: str, key: str, log: Path) -> subprocess.Popen[bytes]:
    server = ThreadingHTTPServer(("127.0.0.1", 0), Upstream)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    own = {"api_base": f"http://127.0.0.1:{server.server_port}", "api_key": "unused"}
    models = {
        "claude-sonnet-5-5": {**own, "model": "anthropic/claude-sonnet-5-5"},
        "us.anthropic.claude-sonnet-5-5": {
            **own,
            "model": "bedrock/converse/us.anthropic.claude-sonnet-5-5",
            "aws_region_name": "us-east-1",
        },
        "team-coder": {**own, "model": "mistral/codestral-latest"},
    }
    config = log.with_name("litellm.json")
    config.write_text(json.dumps({"model_list": [{"model_name": n, "litellm_params": p} for n, p in models.items()]}))
    offline = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    env = {**os.environ, **offline, "LITELLM_MASTER_KEY": key, "AWS_EC2_METADATA_DISABLED": "true"}
    command = [program, "--config", str(config), "--host", "127.0.0.1", "--port", port]
    return subprocess.Popen(command, env=env, stdout=log.open("w"), stderr=subprocess.STDOUT)


def wait_for(proxy: subprocess.Popen[bytes], port: str) -> None:
    while proxy.poll() is None:
        try:
            urllib.request.urlopen(f"http://127.0.0.1:{port}/health/liveliness", timeout=5).close()
            return
        except OSError:
            time.sleep(0.2)
    sys.exit("FAILED: LiteLLM did not start")


def check(uncut: str, port: str, key: str) -> None:
    def run(wire: str, model: str, *more: str) -> subprocess.CompletedProcess[str]:
        received.clear()
        table = f'{{base_url = "http://127.0.0.1:{port}/v1", wire_api = "{wire}", env_key = "KEY", local = false}}'
        command = [uncut, *more, "-m", model, "-c", "model_provider=gateway", "-c", f"model_providers.gateway={table}"]
        return subprocess.run(command, env={**os.environ, "KEY": key}, capture_output=True, text=True, check=False)

    for wire, model in itertools.product(
        ["chat", "anthropic"], ["claude-sonnet-5-5", "us.anthropic.claude-sonnet-5-5"]
    ):
        done, route = run(wire, model, "exec", "--json", "What is it?"), f"{model} on {wire}"
        expect(f"{route} makes a call and answers", done.returncode == 0 and len(received) == 2, done)
        last = json.dumps(received[-1]["messages"][-1])
        expect(f"{route} has a cache marker on its last message", re.search("cache_control|cachePoint", last), last)
        usage = json.loads(done.stdout.splitlines()[-1])["usage"]
        counts = (usage["input_tokens"], usage["cached_input_tokens"], usage["cache_write_input_tokens"])
        expect(f"{route} counts the cache's reads and writes", counts == (1100, 800, 100), usage)

    done = run("chat", "team-coder", "exec", "-c", "model_verbosity=low", "What is it?")
    expect("a parameter that LiteLLM refuses is dropped", done.returncode == 0 and "`verbosity`" in done.stderr, done)
    done = run("chat", "team-coder", "doctor")
    expect("an unknown model's window comes from the gateway", "the provider's list of models" in done.stdout, done)


def main() -> None:
    uncut, litellm, port, log = sys.argv[1:]
    key = f"sk-{secrets.token_hex(32)}"
    proxy = start_proxy(litellm, port, key, Path(log))
    try:
        wait_for(proxy, port)
        check(uncut, port, key)
    finally:
        proxy.kill()


if __name__ == "__main__":
    main()
