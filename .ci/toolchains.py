"""Everyday jobs with the real tools, in the sandbox. Usage: toolchains.py UNCUT namespaces|landlock [JOB...]"""

import os
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path

from registries import HOST, URL, coordinates, pom, serve, write
from scripted import Model, Reply, Request, expect, shell

UNCUT, HAS_NAMESPACES = sys.argv[1], sys.argv[2] == "namespaces"
ROOT = Path.cwd()
MIRROR = f"<mirror><id>own</id><mirrorOf>*</mirrorOf><url>{URL}/maven</url></mirror>"
USERS_FILES = {
    ".config/pip/pip.conf": f"[global]\nindex-url = {URL}/pypi\ntrusted-host = {HOST}\n",
    ".config/uv/uv.toml": f'[[index]]\nurl = "{URL}/pypi"\ndefault = true\n',
    ".npmrc": f"registry={URL}/npm/\naudit=false\nupdate-notifier=false\n",
    ".cargo/config.toml": f'source.crates-io.replace-with = "own"\nsource.own.registry = "sparse+{URL}/cargo/"\n',
    ".config/go/env": f"GOPROXY={URL}/go\nGOSUMDB=off\n",
    ".m2/settings.xml": f"<settings><mirrors>{MIRROR}</mirrors></settings>",
    ".gitconfig": "[user]\nname = Tester\nemail = tester@example.test\n",
}
GRADLE_BUILD = f"""
plugins {{ id 'application' }}
repositories {{ maven {{ url = '{URL}/maven'; allowInsecureProtocol = true }} }}
dependencies {{ implementation 'test:dep:1' }}
application {{ mainClass = 'A' }}
"""
JAVA = """class A { public static void main(String[] words) throws Exception {
    A.class.getResourceAsStream("answer.txt").transferTo(System.out);
} }"""
HOOK = "- {id: answer, name: answer, entry: echo 42, language: system, verbose: true, pass_filenames: false}"
PRE_COMMIT = f"""
git init -q ../hooks && echo '{HOOK}' >../hooks/.pre-commit-hooks.yaml
git -C ../hooks add . && git -C ../hooks commit -qm hooks && git -C ../hooks tag v1
echo "repos: [{{repo: $(realpath ../hooks), rev: v1, hooks: [{{id: answer}}]}}]" >.pre-commit-config.yaml
pre-commit install"""
REMOTE = "git commit -q --allow-empty -m a && git remote add origin . && git update-ref refs/remotes/origin/next HEAD"
SSH_KEY = """mkdir ~/.ssh && ssh-keygen -q -t ed25519 -N '' -f ~/.ssh/key
git config gpg.format ssh && git config user.signingKey ~/.ssh/key"""
GPG_KEY = "gpg -q --batch --passphrase '' --quick-generate-key tester@example.test ed25519; gpgconf --kill all"


@dataclass
class Job:
    name: str
    command: str
    files: dict[str, str] = field(default_factory=dict)
    # What the user runs first.
    set_up: str = ""
    # What the model must be told, if the job cannot be done in the sandbox.
    advice: str = ""


JOBS = [
    Job("pip", "python -m venv --without-pip venv && pip --python venv install dep && venv/bin/python -m dep"),
    Job("uv", "uv add dep && uv run python -m dep", {"pyproject.toml": '[project]\nname = "a"\nversion = "1"'}),
    Job("npm", "npm install dep && node node_modules/dep", {"package.json": "{}"}),
    Job("pnpm", "pnpm add dep && node node_modules/dep", {"package.json": "{}"}),
    Job(
        "cargo",
        "cargo run",
        {
            "Cargo.toml": '[package]\nname = "a"\nedition = "2024"\n[dependencies]\ndep = "1"\n[workspace]\n',
            "src/main.rs": 'fn main() { println!("{}", dep::N); }',
        },
    ),
    Job(
        "go",
        "go mod tidy && go run .",
        {
            "go.mod": "module a\ngo 1.21\n",
            "a.go": 'package main\nimport "example.test/dep"\nfunc main() { println(dep.N) }',
        },
    ),
    Job(
        "maven",
        "mvn --batch-mode validate | sed 's/.*Building \\(42\\).*/\\1/'",
        {"pom.xml": pom("a", f"<name>${{n}}</name><parent>{coordinates('parent')}</parent>")},
    ),
    Job("gradle", "gradle --no-daemon -q run", {"build.gradle": GRADLE_BUILD, "src/main/java/A.java": JAVA}),
    Job("pre-commit", "git add . && git commit -qm a", set_up=PRE_COMMIT),
    Job(
        "track",
        "git switch --track origin/next && echo 42",
        set_up=REMOTE,
        advice="--no-track" if HAS_NAMESPACES else "",
    ),
    Job("ssh-signing", "git commit -S --allow-empty -m a", set_up=SSH_KEY, advice='prefix_rule for ["git", "commit"]'),
    Job("gpg-signing", "git commit -S --allow-empty -m a", set_up=GPG_KEY, advice='prefix_rule for ["git", "commit"]'),
]


def script(request: Request) -> Reply:
    if not request.results:
        return shell(request.prompt)
    # Gradle listens on a port, which ends the first wait.
    return ("write_stdin", {"session_id": 1}) if request.results[-1].startswith("Process running") else "Done."


def contents(home: Path) -> dict[Path, bytes]:
    return {path: path.read_bytes() for path in home.rglob("*") if path.is_file()}


def check(job: Job, model: Model) -> None:
    folder = ROOT / job.name
    project, home = folder / "project", folder / "home"
    env = {**os.environ, "HOME": str(home), "UNCUT_HOME": str(folder / "uncut"), "TMPDIR": str(folder / "tmp")}
    reach = 'network.allow = ["@packages"]' if HAS_NAMESPACES else "sandbox_workspace_write.network_access = true"
    write(folder, {"uncut/config.toml": model.config() + reach, "tmp/.keep": ""})
    write(home, USERS_FILES)
    # Java takes no notice of HOME.
    (ROOT.parent / "passwd").write_text(f"root:x:0:0::{home}:/bin/bash\n")
    write(project, {".gitignore": "", **job.files})
    subprocess.run(["bash", "-ec", f"git init -q; {job.set_up}"], cwd=project, env=env, check=True, capture_output=True)

    before = contents(home)
    run = subprocess.run([UNCUT, "exec", job.command], cwd=project, env=env, capture_output=True, text=True)
    result = "\n".join(model.requests[-1].results) if run.returncode == 0 else ""
    evidence = f"{result}\n{run.stderr}"
    if job.advice:
        expect(f"{job.name} says what to allow", job.advice in result, evidence)
    else:
        works = "42" in result.splitlines() and "exited with code 0" in result and "sandbox" not in result
        expect(f"{job.name} works", works, evidence)
    after = contents(home)
    changed = [path for path in before | after if before.get(path) != after.get(path)]
    expect(f"{job.name} leaves the user's home as it was", not changed, changed)
    expect("the sandbox is of the intended kind", ("forbids namespaces" in run.stderr) != HAS_NAMESPACES, run.stderr)


def main() -> None:
    serve(ROOT / "registries")
    model = Model(script)
    for job in JOBS:
        if job.name in sys.argv[3:] or not sys.argv[3:]:
            check(job, model)


if __name__ == "__main__":
    main()
