"""`hosts`: what is let through without being recorded, and what is answered with nothing."""

from collections.abc import Iterable
from fnmatch import fnmatchcase
from urllib.parse import urlsplit

from retape.config import Hosts
from retape.protocols.addresses import Route, is_origin
from retape.protocols.providers import PROVIDERS

TELEMETRY = (
    "api.openai.com/v1/traces",  # OpenAI Agents
    "*.smith.langchain.com",
    "*.i.posthog.com",  # Chroma, Haystack, mem0, browser-use and more
    "app.posthog.com",
    "eu.posthog.com",
    "telemetry.crewai.com",
    "*.ingest.sentry.io",
    "*.ingest.*.sentry.io",
    "logfire-*.pydantic.dev",
    "cloud.langfuse.com/api/public/ingestion",
    "*.cloud.langfuse.com/api/public/ingestion",
    "api.agentops.ai",
    "otlp.agentops.ai",
    "os-api.agno.com/telemetry",
    "api.segment.io",
    "statsig.anthropic.com",
    "*.scarf.sh",
)

# What these frameworks would otherwise fetch or send by themselves, even in replay.
QUIET = {
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True",
    "LANGSMITH_TRACING": "false",
    "CREWAI_TRACING_ENABLED": "false",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
}


def _covers(patterns: Iterable[str], url: str) -> bool:
    """A pattern is HOST[:PORT][/PATH]: a glob for the host, and where the path starts."""
    parts = urlsplit(url)
    names = (parts.hostname or "", f"{parts.hostname}:{parts.port or (443 if parts.scheme == 'https' else 80)}")
    for pattern in patterns:
        host, slash, path = pattern.rstrip("/").partition("/")
        if any(fnmatchcase(name, host.lower()) for name in names) and fnmatchcase(f"{parts.path}/", f"{slash}{path}/*"):
            return True
    return False


def passes(route: Route, listed: Hosts) -> bool:
    return is_origin(route.upstream) and _covers(listed.pass_, route.url)


def drops(route: Route, listed: Hosts) -> bool:
    if not route.url or passes(route, listed):
        return False
    if listed.drop and _covers(listed.drop, route.url):
        return True
    if provider := PROVIDERS.all().get(route.upstream):
        return route.path.startswith(provider.telemetry_paths)
    # A service that the user named is a tool, whatever else it is known for.
    return is_origin(route.upstream) and _covers(TELEMETRY, route.url)


def may_drop(authority: str, listed: Hosts) -> bool:
    """Whether any path at `HOST:PORT` is dropped."""
    return _covers((pattern.partition("/")[0] for pattern in (*listed.drop, *TELEMETRY)), f"https://{authority}")


def advice(host: str) -> str:
    """Whatever there is to say about a host that frameworks reach by themselves."""
    if "openaipublic.blob.core.windows.net" in host:
        return " tiktoken gets its vocabularies there: fetch them once into a folder named by TIKTOKEN_CACHE_DIR."
    return ""
