"""Copies uncut into a task's environment, runs it there, and brings back its trajectory."""

import shlex
import shutil
import tempfile
import uuid
from pathlib import Path
from typing import Any

import certifi
import tomli_w
from harbor.agents.agent_auth_resolution import (
    ModelConnectionSpec,
    ResolvedModelConnection,
    require_api_key_for_default_endpoint,
)
from harbor.agents.capabilities import AgentCapabilities
from harbor.agents.installed.base import (
    AgentAuthenticationError,
    ApiUsageLimitError,
    BaseInstalledAgent,
    NonZeroAgentExitCodeError,
    UnknownApiError,
)
from harbor.agents.options import InstalledAgentOptions
from harbor.environments.base import BaseEnvironment
from harbor.models.agent.context import AgentContext, ModelUsage
from harbor.models.trajectories import Trajectory
from harbor.utils.trajectory_utils import compute_model_usage
from pydantic import Field

from uncut_harbor.settings import KEY_VARIABLE, WIRES, mcp_settings, model_settings

PROGRAM = "/installed-agent/uncut"
# Outside the logs, which Harbor publishes, and empties between the steps of a task.
HOME = "/installed-agent/uncut-home"
ERRORS = {5: AgentAuthenticationError, 75: UnknownApiError}


class UncutOptions(InstalledAgentOptions):
    binary: str | None = Field(None, description="A build of uncut for the task's image. Default: the one on PATH.")
    max_cost: float | None = Field(None, gt=0, description="A trial's budget in US dollars.")
    max_steps: int | None = Field(None, gt=0, description="A trial's budget in replies.")


class Uncut(BaseInstalledAgent):
    options_model = UncutOptions
    options: UncutOptions
    capabilities = AgentCapabilities(
        atif=True,
        base_url=True,
        mcp_http_headers=True,
        mcp_servers=True,
        native_config=True,
        native_web_tools=True,
        reasoning_effort=True,
        resume=True,
        skills=True,
    )
    MODEL_CONNECTION = ModelConnectionSpec(supported_api_formats=list(WIRES))

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._program = "uncut" if self.options.skip_install else PROGRAM
        self._session = ""
        # The agent's user and group, as `chown` takes them.
        self._owner = ""
        # What earlier steps of this session have reported already.
        self._reported: dict[str, ModelUsage] = {}

    @staticmethod
    def name() -> str:
        return "uncut"

    @classmethod
    def check_model_credentials(cls, connection: ResolvedModelConnection, **_: Any) -> None:
        require_api_key_for_default_endpoint(connection, cls.name())

    def get_version_command(self) -> str:
        return f"{self._program} --version"

    def parse_version(self, stdout: str) -> str:
        return stdout.strip().removeprefix("uncut ")

    async def install(self, environment: BaseEnvironment) -> None:
        binary = self.options.binary or shutil.which("uncut")
        if not binary or not Path(binary).expanduser().is_file():
            raise RuntimeError(f"There is no uncut at {binary or 'PATH'}. Pass --agent-kwarg binary=FILE.")
        await environment.upload_file(Path(binary).expanduser().resolve(), PROGRAM)
        started = await environment.exec(f"chmod 755 {PROGRAM} && {PROGRAM} --version 2>&1", user="root")
        if started.return_code != 0:
            raise RuntimeError(
                f"{binary} does not run in the task's image. Use a release's static build. {started.stdout}"
            )
        found = self.parse_version(started.stdout or "")
        if self.version() not in (None, found):
            raise RuntimeError(f"{binary} is version {found}, not {self.version()}. Pass another binary.")

    async def configure(self, environment: BaseEnvironment) -> None:
        # With no `default_user`, the image's own USER applies, so only the environment knows who that is.
        asked = await self.exec_as_agent(environment, 'echo "$(id -u):$(id -g)"')
        self._owner = shlex.quote(asked.stdout.split()[-1])
        await self.exec_as_root(
            environment, f"mkdir -p {HOME}/skills && chmod 700 {HOME} && chown -R {self._owner} {HOME}"
        )
        # Many images have no certificates.
        await self._put(environment, "authorities.pem", Path(certifi.where()).read_bytes())
        if (config := self.config_source) is not None:
            toml = config.read_bytes() if isinstance(config, Path) else tomli_w.dumps(config).encode()
            await self._put(environment, "config.toml", toml)
        if self.skills_dir:
            skills = shlex.quote(self.skills_dir)
            await self.exec_as_agent(environment, f"[ ! -d {skills} ] || cp -R {skills}/. {HOME}/skills")

    async def run(self, instruction: str, environment: BaseEnvironment, context: AgentContext) -> None:
        if self._resume and self._session:
            start = f"resume {self._session}"
        else:
            self._session, self._reported = f"harbor-{uuid.uuid4().hex}", {}
            start = f"--session-id {self._session}"
        await self._put(environment, "harbor.config.toml", tomli_w.dumps(self._settings()).encode())
        await self._put(environment, "prompt", self.render_instruction(instruction).encode())
        # As `env` of a command, the keys would stand on the command line of `docker compose exec`.
        secrets = {KEY_VARIABLE: self.model_connection.api_key, **self.mcp_header_env.env}
        exports = "".join(f"export {name}={shlex.quote(value)}\n" for name, value in secrets.items() if value)
        await self._put(environment, "secrets", exports.encode())

        logs = shlex.quote(str(self.environment_logs_dir))
        try:
            ended = await environment.exec(
                f"mkdir -p {logs} && . {HOME}/secrets && rm {HOME}/secrets && echo $$ >{HOME}/pid && "
                f"exec {self._program} exec --profile harbor --yolo --skip-git-repo-check --json {start} - "
                f"<{HOME}/prompt >{logs}/events.jsonl 2>{logs}/uncut.txt",
                env={"UNCUT_HOME": HOME},
            )
        except BaseException:
            # At a timeout Harbor only stops waiting. uncut would go on spending while the verifier runs.
            await environment.exec(
                f"pid=$(cat {HOME}/pid) && kill $pid && for _ in $(seq 100); do kill -0 $pid || break; sleep 0.1; done"
            )
            raise
        finally:
            await self._export(environment, logs)
        if ended.return_code != 0:
            last_lines = (await environment.exec(f"tail -n 8 {logs}/uncut.txt")).stdout or ended.stderr
            last_event = (await environment.exec(f"tail -n 1 {logs}/events.jsonl")).stdout or ""
            error = ERRORS.get(ended.return_code, NonZeroAgentExitCodeError)
            if '"code":"quota_spent"' in last_event:
                error = ApiUsageLimitError
            raise error(f"uncut exited with {ended.return_code}. The end of uncut.txt:\n{last_lines}")

    def populate_context_post_run(self, context: AgentContext) -> None:
        try:
            trajectory = Trajectory.model_validate_json((self.logs_dir / "trajectory.json").read_bytes())
        except (OSError, ValueError) as error:
            self.logger.warning(f"uncut left no usable trajectory, so its usage is unknown: {error}")
            return
        total = compute_model_usage(trajectory)
        context.model_usage = {model: since(self._reported.get(model), usage) for model, usage in total.items()}
        self._reported = total
        used = context.model_usage.values()
        context.n_input_tokens = sum(usage.n_input_tokens for usage in used)
        context.n_cache_tokens = sum(usage.n_cache_tokens for usage in used)
        context.n_output_tokens = sum(usage.n_output_tokens for usage in used)
        if trajectory.final_metrics and trajectory.final_metrics.total_cost_usd is not None:
            context.cost_usd = sum(usage.cost_usd or 0.0 for usage in used)

    def _settings(self) -> dict[str, Any]:
        headers = self.mcp_header_env.refs
        settings = {
            "ca_certificate": "authorities.pem",
            # Nobody will undo, and a task's folder can be the whole file system.
            "checkpoints": False,
            "max_cost": self.options.max_cost,
            "max_steps": self.options.max_steps,
            "model_reasoning_effort": self.options.reasoning_effort,
            "web_search": "disabled" if self.options.disable_web_search else None,
            "mcp_servers": {s.name: mcp_settings(s, headers.get(s.name, {})) for s in self.mcp_servers},
            **model_settings(self.model_connection),
        }
        return {key: value for key, value in settings.items() if value is not None}

    async def _put(self, environment: BaseEnvironment, name: str, content: bytes) -> None:
        """Writes a private file in uncut's home."""
        with tempfile.NamedTemporaryFile() as file:
            file.write(content)
            file.flush()
            await environment.upload_file(Path(file.name), f"{HOME}/{name}")
        await self.exec_as_root(environment, f"chown {self._owner} {HOME}/{name}")

    async def _export(self, environment: BaseEnvironment, logs: str) -> None:
        exported = await environment.exec(
            f"rm -f {HOME}/pid {HOME}/secrets; cp -R {HOME}/sessions {logs}/; "
            f"{self._program} sessions export {self._session} --format atif --output {logs}/trajectory.json 2>&1",
            env={"UNCUT_HOME": HOME},
        )
        if exported.return_code != 0:
            self.logger.warning(f"The session could not be exported: {exported.stdout}")


def since(earlier: ModelUsage | None, now: ModelUsage) -> ModelUsage:
    if earlier is None:
        return now
    return ModelUsage(
        n_input_tokens=now.n_input_tokens - earlier.n_input_tokens,
        n_cache_tokens=now.n_cache_tokens - earlier.n_cache_tokens,
        n_output_tokens=now.n_output_tokens - earlier.n_output_tokens,
        cost_usd=None if now.cost_usd is None else now.cost_usd - (earlier.cost_usd or 0.0),
    )
