"""What a plug-in may import. docs/plugins.md shows how to write one.

Whatever is here must keep working in every later release.
"""

from retape.fault_profiles.fault import Damage, Effect, Fault, Scene
from retape.fault_profiles.faults import add_fault
from retape.protocols.dialects.answers import Answer, Slot, ToolCall, ToolResult
from retape.protocols.dialects.dialect import Dialect
from retape.protocols.dialects.openai_chat import OpenAIChat
from retape.protocols.exchange import Request, Response
from retape.protocols.failures import Failure, json_response
from retape.protocols.providers import add_provider
from retape.protocols.providers.provider import Provider
from retape.protocols.wire.streams import NDJSON, SSE
from retape.suites.expectations import add_expectation
from retape.suites.expectations.observed import Observed, Unmet
from retape.traces.findings import add_finding
from retape.traces.findings.detector import Detector
from retape.traces.steps import Step

__all__ = [
    "NDJSON", "SSE",
    "Answer", "Damage", "Detector", "Dialect", "Effect", "Failure", "Fault", "Observed", "OpenAIChat", "Provider",
    "Request", "Response", "Scene", "Slot", "Step", "ToolCall", "ToolResult", "Unmet",
    "add_expectation", "add_fault", "add_finding", "add_provider", "json_response",
]  # fmt: skip
