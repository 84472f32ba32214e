#!/usr/bin/env python3
"""Writes crates/providers/models.tsv from the model data in LiteLLM's package.

Usage: scripts/update_models.py [VERSION]. With no version it takes the newest.
"""

import json
import re
import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path
from typing import Any

Entry = dict[str, Any]

TABLE = Path(__file__).parent.parent / "crates/providers/models.tsv"
LEVELS = ["none", "minimal", "low", "medium", "high", "xhigh", "max"]
# Each preset, with LiteLLM's names for it.
PRESETS = {
    "amazon-bedrock": ["bedrock_mantle"],
    "anthropic": ["anthropic"],
    "azure": ["azure", "azure_ai"],
    "cerebras": ["cerebras"],
    "deepseek": ["deepseek"],
    "fireworks": ["fireworks_ai"],
    "gemini": ["gemini"],
    "google-vertex": ["vertex_ai-anthropic_models", "vertex_ai-language-models"],
    "groq": ["groq"],
    "minimax": ["minimax"],
    "mistral": ["mistral"],
    "moonshot": ["moonshot"],
    "openai": ["openai"],
    "openrouter": ["openrouter"],
    "together": ["together_ai"],
    "vercel": ["vercel_ai_gateway"],
    "xai": ["xai"],
    "zai": ["zai"],
}
# The rows that also hold on other servers, by the maker and the start of the name.
CLOSED = {"anthropic": "", "gemini": "gemini-", "openai": "", "xai": ""}
OPEN = {"deepseek": "", "minimax": "", "mistral": "", "moonshot": "", "zai": ""}
# Models that the presets no longer serve, and that gateways and old logs still name.
RETIRED = ("bedrock", "bedrock_converse")
HEADER = """\
# Written by scripts/update_models.py from LiteLLM {version}: https://github.com/BerriAI/litellm
# Copyright (c) 2023 Berri AI, under the MIT licence. Put corrections in catalog.toml.
#
# Columns: name; window; longest reply; dollars per million tokens of input, cache read, cache write and output;
# the input size above which prices rise, with the factors for input and output; images; reasoning; efforts.
"""


def download(version: str | None) -> tuple[str, dict[str, Entry]]:
    with tempfile.TemporaryDirectory() as folder:
        package = f"litellm=={version}" if version else "litellm"
        pip = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--only-binary=:all:"]
        subprocess.run([*pip, "--dest", folder, package], check=True)
        wheel = next(Path(folder).glob("*.whl"))
        with zipfile.ZipFile(wheel) as files:
            data = json.loads(files.read("litellm/model_prices_and_context_window_backup.json"))
    return wheel.name.split("-")[1], data


def calls_tools(entry: Entry) -> bool:
    return bool(entry.get("supports_function_calling")) and entry.get("mode") in ("chat", "responses")


def models_of(preset: str, data: dict[str, Entry]) -> dict[str, Entry]:
    models: dict[str, Entry] = {}
    for key, entry in data.items():
        source = entry.get("litellm_provider")
        if source not in PRESETS[preset] or not calls_tools(entry):
            continue
        name = key.removeprefix(f"{source}/").removeprefix("vertex_ai/")
        # On the clouds, a name with a folder is the same model at one region's price.
        if "/" in name and preset in ("amazon-bedrock", "azure"):
            continue
        if preset == "google-vertex" and name.startswith("gemini"):
            name = f"google/{name}"
        if preset != "fireworks" or name.startswith("accounts/"):
            models.setdefault(name.removesuffix("@default"), entry)
    return models


def retired_claude(data: dict[str, Entry]) -> dict[str, Entry]:
    names = {key: re.fullmatch(r"anthropic\.(claude-.*)-\d{8}-v\d:0", key) for key in data}
    return {
        match[1]: data[key]
        for key, match in names.items()
        if match and data[key]["litellm_provider"] in RETIRED and calls_tools(data[key])
    }


def number(value: float) -> str:
    return f"{value:.6f}".rstrip("0").rstrip(".")


def window(entry: Entry) -> str:
    tokens = entry.get("max_input_tokens")
    # These two are OpenAI's whole windows, of which it keeps the longest reply free.
    if tokens in (400_000, 1_050_000):
        tokens -= min(entry.get("max_output_tokens", 0), 128_000)
    return str(int(tokens)) if tokens else ""


def prices(entry: Entry) -> str:
    if "input_cost_per_token" not in entry or "output_cost_per_token" not in entry:
        return ""
    plain = entry["input_cost_per_token"]
    cached = [entry.get(f"cache_{kind}_input_token_cost") or plain for kind in ("read", "creation")]
    return " ".join(number(price * 1e6) for price in (plain, *cached, entry["output_cost_per_token"]))


def tier(entry: Entry) -> str:
    for key in entry:
        match = re.fullmatch(r"input_cost_per_token(_above_(\d+)k_tokens)", key)
        if match and entry.get("input_cost_per_token") and entry.get("output_cost_per_token"):
            base = ["input_cost_per_token", "output_cost_per_token"]
            factors = [entry.get(name + match[1], entry[name]) / entry[name] for name in base]
            return " ".join([f"{match[2]}000", *map(number, factors)])
    return ""


def efforts(name: str, entry: Entry) -> str:
    """Empty if they are not known, and a dash if it takes none."""
    if "reasoning_effort_levels" in entry:
        return " ".join(entry["reasoning_effort_levels"]) or "-"
    stated = {level: entry[key] for level in LEVELS if (key := f"supports_{level}_reasoning_effort") in entry}
    source = entry["litellm_provider"]
    if name.startswith("claude-") and source in ("anthropic", *RETIRED):
        if not entry.get("supports_output_config"):
            return "-"
    elif source != "openai":
        return ""
    elif not entry.get("supports_reasoning"):
        return "-"
    elif not stated:
        return ""
    return " ".join(level for level in LEVELS if stated.get(level, level in ("low", "medium", "high")))


def row(name: str, entry: Entry, is_makers: bool) -> str:
    # uncut asks Claude only for adaptive thinking.
    reasons = entry.get("supports_adaptive_thinking" if "claude" in name else "supports_reasoning")
    # Only a maker's own entry is complete enough for a missing flag to mean no.
    flags = ["yes" if flag else "no" if is_makers else "" for flag in (entry.get("supports_vision"), reasons)]
    longest = str(int(entry.get("max_output_tokens") or 0) or "")
    return "\t".join([name, window(entry), longest, prices(entry), tier(entry), *flags, efforts(name, entry)]).rstrip()


def section(title: str, models: dict[str, Entry], is_makers: bool) -> str:
    rows = {name: row(name, entry, is_makers) for name, entry in sorted(models.items())}

    def repeats_undated(name: str) -> bool:
        undated = re.sub(r"[-@]20\d\d-?\d\d-?\d\d$", "", name)
        return undated != name and rows.get(undated, "").partition("\t")[2] == rows[name].partition("\t")[2]

    return f"\n[{title}]\n" + "".join(f"{line}\n" for name, line in rows.items() if not repeats_undated(name))


def main() -> None:
    version, data = download(sys.argv[1] if len(sys.argv) > 1 else None)
    models = {preset: models_of(preset, data) for preset in PRESETS}

    def of_makers(makers: dict[str, str]) -> dict[str, Entry]:
        return {
            n: entry for maker, start in makers.items() for n, entry in models[maker].items() if n.startswith(start)
        }

    sections = [
        section("*closed", retired_claude(data) | of_makers(CLOSED), is_makers=True),
        section("*open", of_makers(OPEN), is_makers=False),
        *(section(preset, models[preset], is_makers=False) for preset in PRESETS),
    ]
    TABLE.write_text(HEADER.format(version=version) + "".join(sections))


if __name__ == "__main__":
    main()
