"""How to run each agent without a terminal, telemetry or an update check. docs/coding-agents.md has the same."""

import json
import os
from pathlib import Path
from typing import NamedTuple

TASK = "Make the tests pass."
NODE_MODULES = Path(__file__).parent / "node_modules"
VENVS = Path(os.environ.get("RETAPE_VENVS", ".venv")).absolute()


class Recipe(NamedTuple):
    program: Path
    upstream: str
    command: str  # with the task in $1
    env: dict
    files: dict = {}  # in the home folder


RECIPES = {
    "codex": Recipe(
        NODE_MODULES / ".bin" / "codex",
        "openai",
        'codex exec --sandbox danger-full-access -m gpt-5.1 -c model_providers.retape.base_url="$OPENAI_BASE_URL" "$1"',
        {},
        {
            ".codex/config.toml": 'model_provider = "retape"\ncheck_for_update_on_startup = false\n'
            "analytics.enabled = false\nfeatures.plugins = false\nfeatures.apps = false\n"
            'model_providers.retape = {name = "retape", env_key = "OPENAI_API_KEY", wire_api = "responses"}\n'
        },
    ),
    "claude": Recipe(
        NODE_MODULES / ".bin" / "claude",
        "anthropic",
        'claude -p "$1" --allowedTools Bash,Read,Edit',
        {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"},
    ),
    "gemini": Recipe(
        NODE_MODULES / ".bin" / "gemini",
        "gemini",
        'gemini --yolo --skip-trust -m gemini-2.5-pro -p "$1"',
        {},
        {
            ".gemini/settings.json": json.dumps(
                {
                    "security": {"auth": {"selectedType": "gemini-api-key"}},
                    "skills": {"enabled": False},
                    "privacy": {"usageStatisticsEnabled": False},
                    "general": {"enableAutoUpdate": False, "enableAutoUpdateNotification": False},
                }
            )
        },
    ),
    "aider": Recipe(
        VENVS / "aider-chat" / "bin" / "aider",
        "openai",
        "aider --model gpt-4o --weak-model gpt-4o --model-metadata-file ~/models.json --edit-format whole "
        "--yes-always --no-analytics --no-check-update --no-show-release-notes --no-auto-commits --no-gitignore "
        '--auto-test --test-cmd "python3 -m unittest" --message "$1" calc.py',
        {"LITELLM_LOCAL_MODEL_COST_MAP": "True"},
        {"models.json": json.dumps({"gpt-4o": {"litellm_provider": "openai", "max_input_tokens": 128000}})},
    ),
    "mini": Recipe(
        VENVS / "mini-swe-agent" / "bin" / "mini",
        "openai",
        'mini --model openai/gpt-4o --yolo --exit-immediately --task "$1"',
        {
            "MSWEA_CONFIGURED": "true",
            "MSWEA_MODEL_RETRY_STOP_AFTER_ATTEMPT": "1",
            "MSWEA_COST_TRACKING": "ignore_errors",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        },
    ),
}
