"""`harbor run` with uncut as the agent, on tasks in a local folder and a scripted model."""

import base64
import json
import math
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from harbor.agents.agent_auth_resolution import ResolvedModelConnection
from harbor.models.trajectories import Trajectory
from harbor.models.trial.result import TrialResult
from harbor.utils.trajectory_validator import TrajectoryValidator
from scripted import Model, Reply, Request, expect, shell
from uncut_harbor.settings import model_settings

KEY = "sk-scripted-'$(key)"
SOLVE = "- Solve it: $(touch pwned) 'é' \"quoted\"\n" + "long " * 30_000
PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
VERIFIER = "#!/bin/bash\ncat ~/app/out.txt | grep -cx solved >~/logs/verifier/reward.txt\n"
# Where another user can reach them.
CONTAINERS = Path(tempfile.mkdtemp())
SCRIPTS: dict[str, list[Reply]] = {
    "Solve it": [
        shell(f"echo solved >out.txt; echo {PIXEL} | base64 -d >pixel.png; env"),
        ("view_image", {"path": "pixel.png"}),
        "Solved.",
    ],
    "Delegate": [
        ("spawn_agent", {"task_name": "helper", "message": "Help."}),
        ("wait_agent", {}),
    ],
    "Help.": ["Helped."],
    "Hang": [shell("echo solved >out.txt; echo $$ >sleeper; exec sleep 120")],
    "Be refused": [401],
    "Run dry": [402],
    "First step": [shell("echo solved >out.txt"), "First."],
    "Second step": [],
}


def script(request: Request) -> Reply:
    users = json.dumps([message for message in request.body["messages"] if message["role"] != "assistant"])
    replies = next(replies for words, replies in reversed(SCRIPTS.items()) if words in users)
    return replies[len(request.results)] if len(request.results) < len(replies) else "Done."


def write(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


def write_task(name: str, *instructions: str, seconds: int = 60) -> None:
    task, toml = Path("tasks", name), f"[agent]\ntimeout_sec = {seconds}\n"
    write(task / "environment/Dockerfile", "FROM scratch\n")
    write(task / "tests/test.sh", VERIFIER)
    if len(instructions) == 1:
        write(task / "instruction.md", instructions[0])
    else:
        for number, instruction in enumerate(instructions):
            write(task / f"steps/s{number}/instruction.md", instruction)
            toml += f'[[steps]]\nname = "s{number}"\n'
    write(task / "task.toml", toml)


def run_harbor(model: Model) -> dict[str, tuple[TrialResult, Path]]:
    write(Path("skills/tidy/SKILL.md"), "---\nname: tidy\ndescription: Tidies the scripted way.\n---\nTidy.\n")
    write(Path("config.toml"), 'developer_instructions = "From the config file."\n')
    flags = f"""--path tasks --jobs-dir jobs --job-name job --n-concurrent 5 --yes --quiet --resume-trajectory
        --agent uncut_harbor:Uncut --ak config=config.toml --ak reasoning_effort=low --ak max_cost=5 --skill skills
        --model openai/gpt-6.2-sol --base-url {model.url} --api-format openai_chat_completions
        --env local_environment:Local""".split()
    flags += ["--ek", f"root={CONTAINERS}", "--ak", f"binary={os.environ['UNCUT']}"]
    offline = {"HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    env = {**os.environ, **offline, "OPENAI_API_KEY": KEY}
    ended = subprocess.run(["harbor", "run", *flags], env=env, capture_output=True, text=True)
    write(Path("../harbor.log"), ended.stdout + ended.stderr)
    expect("Harbor runs the job", ended.returncode == 0)
    files = Path("jobs/job").glob("*/result.json")
    results = ((TrialResult.model_validate_json(path.read_bytes()), path.parent) for path in files)
    return {result.task_name: (result, folder) for result, folder in results}


def trajectory(folder: Path) -> Trajectory:
    validator, path = TrajectoryValidator(), folder / "agent/trajectory.json"
    if not validator.validate(path):
        sys.exit(f"FAILED: {path} is not valid: {validator.get_errors()}")
    return Trajectory.model_validate_json(path.read_bytes())


def failure(result: TrialResult) -> str | None:
    return result.exception_info.exception_type if result.exception_info else None


def check_solved(result: TrialResult, folder: Path) -> None:
    reward = result.verifier_result and result.verifier_result.rewards
    expect("the task is solved", reward == {"reward": 1} and not failure(result), result.exception_info)
    steps, used = trajectory(folder).steps, result.agent_result
    expect("the instruction arrives whole", [step.message for step in steps if step.source == "user"] == [SOLVE])
    system = "".join(str(step.message) for step in steps if step.source == "system")
    expect("so do the config and the skill", "From the config file." in system and "Tidies the scripted way." in system)
    expect("and the effort", steps[-1].reasoning_effort == "low" and steps[-1].message == "Solved.")
    images = [path.read_bytes() for path in folder.glob("agent/trajectory.json.images/*")]
    expect("the image stands beside the trajectory", images == [base64.b64decode(PIXEL)])
    last = json.loads((folder / "agent/events.jsonl").read_text().splitlines()[-1])
    assert used and used.cost_usd
    tokens = (used.n_input_tokens, used.n_cache_tokens, used.n_output_tokens)
    expect("Harbor has the usage", tokens == (3000, 1200, 30) and math.isclose(used.cost_usd, last["cost_usd"]), used)


def check_delegated(result: TrialResult, folder: Path, model: Model) -> None:
    root = trajectory(folder)
    (child,) = root.subagent_trajectories or []
    results = [result for step in root.steps if step.observation for result in step.observation.results]
    references = [reference.trajectory_id for result in results for reference in result.subagent_trajectory_ref or []]
    expect("a sub-agent is embedded and linked", references == [child.trajectory_id] == [f"{root.session_id}+helper"])
    requests = sum(
        any(words in json.dumps(r.body["messages"]) for words in ("Delegate", "Help.")) for r in model.requests
    )
    assert result.agent_result and root.final_metrics
    totals = {result.agent_result.n_input_tokens, root.final_metrics.total_prompt_tokens}
    expect("and counted once", totals == {1000 * requests}, totals)


def check_steps(result: TrialResult, folder: Path) -> None:
    tokens = [step.agent_result and step.agent_result.n_input_tokens for step in result.step_results or []]
    prompts = [step.message for step in trajectory(folder / "steps/s1").steps if step.source == "user"]
    expect("a second step resumes the session", prompts == ["First step", "Second step"], prompts)
    expect("and reports only its own usage", tokens == [2000, 1000], tokens)


def check_addresses() -> None:
    def provider(name: str, url: str | None = None) -> object:
        connection = ResolvedModelConnection(provider=name, model_id="m", user_supplied_base_url=url)
        return model_settings(connection)["model_providers"][name]

    expect("a preset keeps its address", provider("anthropic") == {})
    expect("Anthropic's gets its path", provider("anthropic", "http://a.test/") == {"base_url": "http://a.test/v1"})
    groq = {"wire_api": "chat", "base_url": "https://api.groq.com/openai/v1"}
    expect("another provider's comes from Harbor", provider("groq") == groq)


def main() -> None:
    check_addresses()
    write_task("solve", SOLVE)
    write_task("delegate", "Delegate")
    write_task("hang", "Hang", seconds=8)
    write_task("refused", "Be refused")
    write_task("dry", "Run dry")
    write_task("steps", "First step", "Second step")
    model = Model(script)
    trials = run_harbor(model)

    check_solved(*trials["solve"])
    check_steps(*trials["steps"])
    expect("a refused key is named as such", failure(trials["refused"][0]) == "AgentAuthenticationError")
    expect("and so is a spent quota", failure(trials["dry"][0]) == "ApiUsageLimitError", trials["dry"][0])
    (solution,) = CONTAINERS.glob("solve*/app/out.txt")
    expect("the agent is not root", solution.stat().st_uid != 0)
    hung, folder = trials["hang"]
    (sleeper,) = CONTAINERS.glob("hang*/app/sleeper")
    stopped = not Path("/proc", sleeper.read_text().strip()).exists()
    expect("a timeout stops uncut and its command", failure(hung) == "AgentTimeoutError" and stopped)
    ends = [turn["end"] for turn in (trajectory(folder).extra or {})["turns"]]
    expect("and leaves a trajectory", ends == ["interrupted"] and hung.agent_result and hung.agent_result.cost_usd)

    expect("the provider gets the key", {request.key for request in model.requests} == {KEY})
    leaks = subprocess.run(["grep", "-rlF", "sk-scripted", "jobs", CONTAINERS], capture_output=True, text=True).stdout
    expect("no command line, log or file keeps it", not leaks, leaks)
    check_delegated(*trials["delegate"], model)


if __name__ == "__main__":
    CONTAINERS.chmod(0o755)
    try:
        main()
    finally:
        shutil.rmtree(CONTAINERS)
