"""Streams that say by themselves that they failed, whoever sent them."""

import re

from retape.protocols.exchange import Response

_FAILED = re.compile(rb'"finish_reason":\s*"error"', re.IGNORECASE)  # OpenRouter, Mistral and Cohere
_GOES_ON = re.compile(rb'"done":\s*false|"finish_reason":\s*null')
_FINISHED = re.compile(rb'"done":\s*true|"finish_reason":\s*"|\[DONE\]')
_OPENS = re.compile(rb'"(?:event_)?type":\s*"(message|stream)-start"')  # Cohere


def ended_badly(response: Response, *, model_call: bool) -> bool:
    """Only a model's events are read closely. Those of a tool are data, and may hold any field."""
    if not (framing := response.framing) or not (events := list(response.pieces())):
        return False
    if framing.name(events[-1]) == "error":
        return True
    if opened := _OPENS.search(events[0]):
        return b'"%s-end"' % opened[1] not in response.body or bool(_FAILED.search(events[-1]))
    if not model_call:
        return False
    return bool(_FAILED.search(response.body) or (_GOES_ON.search(events[-1]) and not _FINISHED.search(response.body)))
