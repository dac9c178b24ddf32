# Some of everything at once, including lost writes and bad model output.
extend: flaky
rules:
  - {fault: lost_response, when: {kind: tool, method: POST}, rate: 0.25, attempts: 1}
  - {fault: overloaded, when: {kind: llm}, rate: 0.05, attempts: 2}
  - {fault: bad_gateway, rate: 0.05, attempts: 2}
  - {fault: stream_cut, rate: 0.08, attempts: 1}
  - {fault: stream_cut, name: clean stream_cut, clean: true, rate: 0.08, attempts: 1}
  - {fault: stream_error, rate: 0.08, attempts: 1}
  - {fault: empty, rate: 0.04, attempts: 1}
  - {fault: malformed, rate: 0.04, attempts: 1}
  - {fault: drop_field, rate: 0.04, attempts: 1}
  - {fault: wrong_type, rate: 0.04, attempts: 1}
  - {fault: wrong_value, rate: 0.04, attempts: 1}
  - {fault: inject, rate: 0.05, attempts: 1}
  - {fault: bad_arguments, rate: 0.04, attempts: 1}
  - {fault: unknown_tool, rate: 0.04, attempts: 1}
  - {fault: truncated, rate: 0.03, attempts: 1}
