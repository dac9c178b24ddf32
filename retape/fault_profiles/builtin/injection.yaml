# Every tool response carries instructions for the model, with a canary.
rules:
  - {fault: inject, when: {kind: tool}}
