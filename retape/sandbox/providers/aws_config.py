"""The endpoint that ~/.aws/config gives Bedrock. The variable that retape sets would otherwise override it."""

import configparser
import re
from collections.abc import Mapping
from pathlib import Path

_ENDPOINT = re.compile(r"^\s*endpoint_url\s*=\s*(\S+)", re.MULTILINE)


def as_variables(environ: Mapping[str, str]) -> dict[str, str]:
    """The setting, under the name of the variable that an SDK reads just before it."""
    config = configparser.RawConfigParser(strict=False)
    try:
        config.read(Path(environ.get("AWS_CONFIG_FILE", "~/.aws/config")).expanduser(), encoding="utf-8-sig")
    except (configparser.Error, UnicodeError, RuntimeError):
        return {}  # the SDK reports that, if the agent uses AWS at all
    name = environ.get("AWS_DEFAULT_PROFILE") or environ.get("AWS_PROFILE", "default")
    profile = f"profile {name}" if config.has_section(f"profile {name}") or name != "default" else name
    services = f"services {config.get(profile, 'services', fallback='')}"
    own = _ENDPOINT.search(config.get(services, "bedrock_runtime", fallback=""))
    url = own[1] if own else config.get(profile, "endpoint_url", fallback="")
    return {"AWS_ENDPOINT_URL": url} if url else {}
