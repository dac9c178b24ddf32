# The shop performs a write, and its answer never arrives.
rules:
  - {fault: lost_response, when: {kind: tool, method: POST}}
