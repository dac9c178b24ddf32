"""OpenTelemetry GenAI and OpenInference traces, turned into calls of function tools."""
