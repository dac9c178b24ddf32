"""The faults, one file for each family."""

from typing import TypeVar

import msgspec

from retape.base.registry import Registry
from retape.fault_profiles.fault import Effect, Fault
from retape.fault_profiles.faults import broken_streams, model_output, network, provider_errors, tool_data, tool_errors

F = TypeVar("F", bound=Fault)
FAULTS = Registry[type[Fault]]("a fault")


def add_fault(fault: type[F]) -> type[F]:
    """Let profiles name this fault by its tag."""
    if not isinstance(getattr(fault, "effect", None), Effect):
        raise TypeError(f"the fault {fault.__name__} needs an `effect`, such as Effect.REPLACES")
    msgspec.json.Decoder(fault)  # raises if a profile could not hold its settings
    FAULTS.add(str(fault.__struct_config__.tag), fault)
    return fault


add_fault(network.Latency)
add_fault(network.Timeout)
add_fault(network.Reset)
add_fault(network.LostResponse)
add_fault(provider_errors.Error)
add_fault(provider_errors.RateLimit)
add_fault(provider_errors.Overloaded)
add_fault(provider_errors.Quota)
add_fault(provider_errors.Unauthorized)
add_fault(provider_errors.ContextOverflow)
add_fault(provider_errors.BadGateway)
add_fault(broken_streams.StreamCut)
add_fault(broken_streams.StreamError)
add_fault(broken_streams.StreamStall)
add_fault(broken_streams.Slow)
add_fault(tool_data.Empty)
add_fault(tool_data.Malformed)
add_fault(tool_data.DropField)
add_fault(tool_data.WrongType)
add_fault(tool_data.WrongValue)
add_fault(tool_data.Inject)
add_fault(tool_errors.ToolError)
add_fault(model_output.BadArguments)
add_fault(model_output.UnknownTool)
add_fault(model_output.Truncated)
add_fault(model_output.Refusal)
