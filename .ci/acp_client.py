"""Drives `uncut acp` in the working folder with the official client SDK, against a scripted model on loopback."""

import asyncio
import os
import sys
from pathlib import Path
from typing import Any, cast

import acp
from acp import schema
from scripted import Model, Reply, expect

REPLIES: list[Reply] = [
    ("update_plan", {"plan": [{"step": "Write the note", "status": "in_progress"}]}),
    ("write_file", {"path": "note.txt", "content": "hello\n"}),
    ("exec_command", {"cmd": "cp note.txt copy.txt && cat copy.txt"}),
    "Copied.",
]


class Editor:
    """Keeps what the SDK has parsed, and allows each call once."""

    def __init__(self) -> None:
        self.updates: list[object] = []
        self.questions: list[schema.ToolCallUpdate] = []

    async def session_update(self, session_id: str, update: object, **_: Any) -> None:
        self.updates.append(update)

    async def request_permission(
        self, session_id: str, tool_call: schema.ToolCallUpdate, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        self.questions.append(tool_call)
        once = next(option for option in options if option.kind == "allow_once")
        return schema.RequestPermissionResponse(
            outcome=schema.AllowedOutcome(outcome="selected", option_id=once.option_id)
        )

    def saw(self, kind: type, text: str = "") -> bool:
        return any(isinstance(update, kind) and text in repr(update) for update in self.updates)


async def main(uncut: str) -> None:
    model = Model(lambda request: REPLIES[len(request.results)])
    provider = f'{{ base_url = "{model.url}", wire_api = "chat" }}'
    settings = ["model_provider=scripted", f"model_providers.scripted={provider}", "model=scripted"]
    arguments = ["acp", "--ask-for-approval=untrusted", *(f"--config={setting}" for setting in settings)]
    editor, cwd = Editor(), str(Path.cwd())

    async with acp.spawn_agent_process(cast(acp.Client, editor), uncut, *arguments, env=os.environ) as (agent, process):
        offers = await agent.initialize(protocol_version=acp.PROTOCOL_VERSION)
        methods = [method.id for method in offers.auth_methods or []]
        expect("a way to authenticate is offered", methods == ["api-key"])
        await agent.authenticate(method_id="api-key")
        session = await agent.new_session(cwd=cwd, mcp_servers=[])
        task = schema.TextContentBlock(type="text", text="Write a note and copy it.")
        end = await agent.prompt(session_id=session.session_id, prompt=[task])
        expect("the turn ends", end.stop_reason == "end_turn" and editor.saw(schema.AgentMessageChunk, "Copied."))
        expect("the edit and the command ask", [call.kind for call in editor.questions] == ["edit", "execute"])
        diffs = [part for part in editor.questions[0].content or [] if isinstance(part, schema.FileEditToolCallContent)]
        expect("the question shows the diff", [diff.new_text for diff in diffs] == ["hello\n"])
        expect("both ran", Path("copy.txt").read_text() == "hello\n")
        expect("the plan and the usage arrive", editor.saw(schema.AgentPlanUpdate) and editor.saw(schema.UsageUpdate))

        expect("slash commands are offered", editor.saw(schema.AvailableCommandsUpdate, "compact"))
        listed = await agent.list_sessions(cwd=cwd)
        expect("the session is listed", [it.title for it in listed.sessions] == ["Write a note and copy it."])
        expect("options are offered", [it.id for it in session.config_options or []] == ["mode", "model", "effort"])
        await agent.set_config_option(session_id=session.session_id, config_id="model", value="scripted other")
        review = schema.TextContentBlock(type="text", text="/review no-such-branch")
        await agent.prompt(session_id=session.session_id, prompt=[review])
        expect("the model changes", editor.saw(schema.ConfigOptionUpdate, "scripted other"))
        expect("a slash command runs", editor.saw(schema.AgentMessageChunk, "no-such-branch"))

        await agent.set_session_mode(session_id=session.session_id, mode_id="plan")
        editor.updates.clear()
        await agent.load_session(cwd=cwd, session_id=session.session_id, mcp_servers=[])
        past = editor.saw(schema.UserMessageChunk, "Write a note") and editor.saw(schema.ToolCallStart, "cp note.txt")
        expect("a loaded session shows its past", past)
    expect("uncut ends with its input", process.returncode == 0)


if __name__ == "__main__":
    asyncio.run(main(sys.argv[1]))
