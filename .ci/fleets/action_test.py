"""Runs the steps of action.yml as a runner would, against a scripted model."""

import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from github_stand_in import TOKEN, GitHub, git
from scripted import Model, Reply, Request, expect, shell

ROOT = Path(sys.argv[1])
ACTION = yaml.safe_load((ROOT / "action.yml").read_text())
STEPS = {step.get("id"): step for step in ACTION["runs"]["steps"]}
KEY = "sk-scripted-key"
PROMPT = "--help $(touch pwned) `touch pwned` \"' é\nSecond line"
ANSWER = "Done.\n::error::forged\nEOF\nexit-code=9\n```\n<img src=x>"
FINDING = {"title": "The sum is off by one", "body": "It adds 1.", "confidence_score": 1, "priority": 1}
PLACE = {"absolute_file_path": str(Path("sum.py").absolute()), "line_range": {"start": 1, "end": 1}}
REVIEW = {
    "findings": [{**FINDING, "code_location": PLACE}],
    "overall_correctness": "patch is incorrect",
    "overall_explanation": "One defect.",
    "overall_confidence_score": 1,
}


@dataclass
class Ended:
    code: int
    log: str
    outputs: dict[str, str]
    summary: str

    @property
    def commands(self) -> list[str]:
        """The lines that a runner would obey."""
        return re.findall(r"(?m)^::.*", re.sub(r"(?ms)^::stop-commands::(\w+)$.*?^::\1::$", "", self.log))


def script(request: Request) -> Reply:
    if request.prompt == PROMPT:
        return ANSWER if request.results else shell("env; cat $UNCUT_HOME/credentials/*; touch made")
    replies: dict[str, Reply] = {"Be refused.": 401, "Be long.": "long " * 100_000}
    if "Find four." in request.prompt:
        places = [("sum.py", 1, 1), ("z.py", 1, 50), ("long.py", 3, 3), ("long.py", 40, 40)]
        locations = [
            {"absolute_file_path": str(Path(name).absolute()), "line_range": {"start": a, "end": b}}
            for name, a, b in places
        ]
        findings = [{**FINDING, "body": "@someone\r![](x)", "code_location": location} for location in locations]
        return json.dumps({**REVIEW, "findings": findings})
    return replies.get(request.prompt, json.dumps(REVIEW))


def run_step(step: dict[str, Any], inputs: dict[str, str], root: Path = ROOT) -> Ended:
    def value(expression: str) -> str:
        name = expression.split()[1].removeprefix("inputs.")
        return inputs[name] if name in inputs else str(ACTION["inputs"][name].get("default", ""))

    temp = Path(tempfile.mkdtemp(dir=Path("..").resolve()))
    files = {name: temp / name for name in ("GITHUB_OUTPUT", "GITHUB_STEP_SUMMARY", "GITHUB_ENV")}
    for path in files.values():
        path.touch()
    runner = {"RUNNER_TEMP": temp, "RUNNER_OS": "Linux", "RUNNER_ARCH": "X64", "GITHUB_ACTION_PATH": root, **files}
    runner |= {"GITHUB_BASE_REF": "trunk", "ACTIONS_RUNTIME_TOKEN": "runner-token"}
    env = {**os.environ, **{name: str(text) for name, text in runner.items()}}
    env |= {name: value(expression) for name, expression in step.get("env", {}).items()}
    command = ["bash", "--noprofile", "--norc", "-eo", "pipefail", "-c", step["run"]]
    ended = subprocess.run(command, env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)
    pairs = re.findall(r"(?ms)^([\w-]+)(?:=([^\n]*)|<<(\w+)\n(.*?)\n\3)$", files["GITHUB_OUTPUT"].read_text())
    outputs = {name: line or lines for name, line, _, lines in pairs}
    return Ended(ended.returncode, ended.stdout, outputs, files["GITHUB_STEP_SUMMARY"].read_text())


def run(model: Model, **inputs: str) -> Ended:
    usual = {"binary": os.environ["UNCUT"], "config": model.config(), "provider": "scripted", "api-key": KEY}
    inputs = {name.replace("_", "-"): value for name, value in inputs.items()}
    return run_step(STEPS["run"], {**usual, "model": "gpt-6.2-sol", **inputs})


def check_prompt(model: Model) -> None:
    ended = run(model, prompt=PROMPT, max_cost="1", args="--config\r\ndeveloper_instructions=Two words\r\n")
    expect("a prompt runs", ended.code == 0 and Path("made").exists(), ended.log)
    expect("inputs stay text", not Path("pwned").exists() and "Two words" in json.dumps(model.requests[0].body))
    expect("the answer is an output", ended.outputs["answer"] == ANSWER and float(ended.outputs["cost-usd"]) > 0)
    expect("it forges no output and no command", ended.outputs["exit-code"] == "0" and not ended.commands, ended)
    expect("in the summary it is code", all(line.startswith("    ") for line in ended.summary.splitlines()[2:]))
    expect("action.yml passes each output on", {*ended.outputs, "review-file"} == ACTION["outputs"].keys())
    seen = model.requests[-1].results[0]
    hidden = (KEY, "INPUT_", "GITHUB_ENV", "GITHUB_OUTPUT", "runner-token")
    expect("commands see no key and no channel", "RUNNER_OS" in seen and not any(word in seen for word in hidden), seen)
    kept = subprocess.run(["grep", "-rlF", KEY, ".."], capture_output=True, text=True).stdout
    expect("only the provider gets the key", model.requests[0].key == KEY and KEY not in ended.log and not kept, kept)


def check_failures(model: Model) -> None:
    Path("task.md").write_text("Be refused.")
    ended = run(model, prompt_file="task.md")
    expect("a failure fails the step", (ended.code, ended.outputs["exit-code"]) == (5, "5") and ended.commands, ended)
    ended = run(model, prompt="Be long.")
    whole = len(Path(ended.outputs["answer-file"]).read_text()) >= 499_999 and "answer" not in ended.outputs
    expect("a long answer is in the file, with a warning", whole and "::warning" in ended.commands[0])
    wrong = [{}, {"prompt": "x", "prompt_file": "task.md"}, {"review": "all"}, {"prompt": "x", "provider": ""}]
    wrong += [{"prompt_file": "missing"}, {"prompt": "x", "sandbox": "\n::notice::x"}]
    ends = [run(model, **inputs) for inputs in wrong]
    expect("wrong inputs are refused", all(end.code == 2 and len(end.commands) == 1 for end in ends), ends)


def check_reviews(model: Model) -> None:
    def commit(text: str) -> None:
        Path("sum.py").write_text(text)
        subprocess.run(
            "git add sum.py && git -c user.name=t -c user.email=t@t.test commit -qm c", shell=True, check=True
        )

    commit("total = a + b\n")
    subprocess.run(["git", "update-ref", "refs/remotes/origin/trunk", "HEAD"], check=True)
    commit("total = a + b + 1\n")
    Path("sum.py").write_text("total = a + b + 2\n")
    for review in ("base", "commit", "uncommitted"):
        ended = run(model, review=review)
        found = "The sum is off by one" in ended.outputs.get("answer", "") and ended.outputs["cost-usd"]
        expect(f"a review of {review} gives its findings", ended.code == 0 and found, ended.log)
    run(model, review="commit", ref="HEAD~", prompt="Mind the names.")
    sent = json.dumps(model.requests[-1].body)
    expect("ref and prompt steer a review", "Mind the names." in sent and "a + b" in sent and "b + 1" not in sent)


def check_comments(model: Model) -> None:
    def commit() -> None:
        git("add", ".")
        git("-c", "user.name=t", "-c", "user.email=t@t.test", "commit", "-qm", "c")

    lines = "".join(f"line {number}\n" for number in range(1, 40))
    Path("long.py").write_text(lines)
    commit()
    git("update-ref", "refs/remotes/origin/trunk", "HEAD")
    # The last of these is on the second page of the list of files.
    changes = {"sum.py": "total = 0\n", "long.py": lines + "line 40\n", "z.py": "a\nb\nc\n"}
    for name, text in (changes | {f"file-{number}": "new\n" for number in range(100)}).items():
        Path(name).write_text(text)
    commit()

    github = GitHub("origin/trunk")
    os.environ.update(GITHUB_API_URL=github.url, GITHUB_REPOSITORY="owner/name")
    expect("a finding below fail-on passes", run(model, review="base", fail_on="P0").code == 0)
    ended = run(model, review="base", prompt="Find four.", fail_on="P1")
    expect("one at fail-on fails the step", ended.code == 3, ended.log)
    context = {"github.event.pull_request.number": "7", "github.event.pull_request.head.sha": github.head}
    context |= {"steps.run.outputs.review-file": ended.outputs["review-file"], "github-token": TOKEN}
    posted = run_step(STEPS["comment"], context)
    expect("the review is posted once", posted.code == 0 and len(github.reviews) == 1, posted.log)
    body, comments = github.reviews[0]["body"], github.reviews[0]["comments"]
    places = [(comment["path"], comment.get("start_line"), comment["line"]) for comment in comments]
    expect(
        "findings are on their lines", places == [("sum.py", None, 1), ("z.py", 1, 3), ("long.py", None, 40)], places
    )
    expect("one outside the diff is in the body", "(long.py:3)" in body and "patch is incorrect" in body, body)
    texts = "\n".join([body, *(comment["body"] for comment in comments)])
    expect("the model's text is code", all(line.startswith("    ") for line in texts.splitlines()), texts)

    github.takes_comments = False
    posted = run_step(STEPS["comment"], context)
    expect("refused comments go in the body", posted.code == 0 and "(z.py:1)" in github.reviews[1]["body"], posted.log)
    posted = run_step(STEPS["comment"], context | {"github-token": "wrong"})
    expect("a refused token fails the step", posted.code == 1 and "pull-requests: write" in posted.log, posted.log)

    long = json.loads(Path(ended.outputs["review-file"]).read_text()) | {"overall_explanation": "é" * 150_000}
    Path(ended.outputs["review-file"]).write_text(json.dumps(long))
    github.reviews.clear()
    run_step(STEPS["comment"], context)
    bodies = [review["body"] for review in github.reviews]
    is_whole = "".join(bodies).count("é") == 150_000
    expect("a long review is split, and loses nothing", is_whole and max(map(len, bodies)) <= 65_536)


def check_download() -> None:
    release = Path("../releases/owner/uncut/releases/download/v9.9.9").resolve()
    (release / "folder/bin").mkdir(parents=True)
    (release / "folder/bin/uncut").write_text("released")
    name = f"uncut-9.9.9-linux-{os.uname().machine}.tar.gz"
    subprocess.run(f"tar -czf {name} folder && sha256sum {name} >SHA256SUMS", shell=True, cwd=release, check=True)
    os.environ["GITHUB_SERVER_URL"] = release.parents[4].as_uri()

    def locate(ref: str) -> Ended:
        return run_step(STEPS["source"], {"github.action_repository": "owner/uncut", "github.action_ref": ref})

    outputs = locate("v9.9.9").outputs
    expect("a tag gets its release", "key" not in outputs and Path(outputs["binary"]).read_text() == "released")
    expect("one with no release is built", "key" in locate("v9.9.8").outputs)
    (release / "SHA256SUMS").write_text(f"{'0' * 64}  {name}\n")
    expect("a wrong checksum fails the step", locate("v9.9.9").code == 1)


def check_cache_key() -> None:
    copy = Path("../action").resolve()
    shutil.copytree(ROOT, copy, ignore=shutil.ignore_patterns("target", ".git"))
    branch = {"github.action_repository": "owner/uncut", "github.action_ref": "main"}
    keys = [run_step(STEPS["source"], branch, root).outputs["key"] for root in (ROOT, copy)]
    (copy / "crates/runtime/prompts/core.md").write_text("Changed.")
    changed = run_step(STEPS["source"], branch, copy).outputs["key"]
    expect("the cache's key follows the source, wherever it lies", keys[0] == keys[1] != changed)
    shutil.rmtree(copy)


def main() -> None:
    expect("no script holds an expression", not any("${{" in step.get("run", "") for step in ACTION["runs"]["steps"]))
    model = Model(script)
    check_cache_key()
    check_download()
    check_prompt(model)
    check_failures(model)
    check_reviews(model)
    check_comments(model)


if __name__ == "__main__":
    main()
