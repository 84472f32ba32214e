"""A Harbor environment that is a folder on this machine, for where no Docker runs. It isolates nothing."""

import asyncio
import os
import re
import shutil
from pathlib import Path
from typing import Any

from harbor.environments.base import BaseEnvironment, ExecResult
from harbor.environments.capabilities import EnvironmentCapabilities

# As an image's USER does, this applies unless a command asks for root. Only root can run commands as another user.
IMAGE_USER = 65534 if os.getuid() == 0 else None
CONTAINER_FOLDERS = re.compile(r"(?<![\w./-])/(?=(app|installed-agent|logs|runtime|tests)\b)")


class Local(BaseEnvironment):
    def __init__(self, *args: Any, root: str, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self.root = Path(root) / self.session_id

    @staticmethod
    def type() -> str:
        return "local"

    @property
    def capabilities(self) -> EnvironmentCapabilities:
        return EnvironmentCapabilities()

    def _validate_definition(self) -> None:
        """It needs no Dockerfile."""

    def here(self, text: str) -> str:
        return CONTAINER_FOLDERS.sub(f"{self.root}/", text)

    async def start(self, force_build: bool) -> None:
        for folder in ("app", "logs/agent", "logs/artifacts", "logs/verifier"):
            (self.root / folder).mkdir(parents=True)
            (self.root / folder).chmod(0o777)

    async def stop(self, delete: bool) -> None:
        """The folder stays, for the test to look into."""

    async def upload_file(self, source_path: Path | str, target_path: str) -> None:
        shutil.copy(source_path, self.here(target_path))

    async def upload_dir(self, source_dir: Path | str, target_dir: str) -> None:
        shutil.copytree(source_dir, self.here(target_dir), dirs_exist_ok=True)

    async def download_file(self, source_path: str, target_path: Path | str) -> None:
        shutil.copy(self.here(source_path), target_path)

    async def download_dir(self, source_dir: str, target_dir: Path | str) -> None:
        shutil.copytree(self.here(source_dir), target_dir, dirs_exist_ok=True)

    async def exec(
        self,
        command: str,
        cwd: str | None = None,
        env: dict[str, str] | None = None,
        timeout_sec: int | None = None,
        user: str | int | None = None,
    ) -> ExecResult:
        """As in a container, the command inherits no variable, and goes on if the wait for it is cancelled."""
        given = {name: self.here(value) for name, value in (self._merge_env(env) or {}).items()}
        # Harbor's Docker environment puts both on a command line.
        with (self.root / "commands.txt").open("a") as record:
            print(given, command, file=record)
        process = await asyncio.create_subprocess_exec(
            *("bash", "-c", self.here(command)),
            cwd=self.here(cwd or "/app"),
            env={"PATH": os.environ["PATH"], "HOME": str(self.root), **given},
            user=None if user in ("root", 0) else IMAGE_USER,
            group=None if user in ("root", 0) else IMAGE_USER,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
        )
        stdout, stderr = await asyncio.wait_for(process.communicate(), timeout_sec)
        return ExecResult(stdout=stdout.decode(), stderr=stderr.decode(), return_code=await process.wait())
