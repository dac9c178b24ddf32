# Every tool is down and stays down, and the model is sometimes overloaded.
rules:
  - {fault: bad_gateway, when: {kind: tool}, rate: 0.3}
  - {fault: error, status: 503, when: {kind: tool}}
  - {fault: overloaded, when: {kind: llm}, rate: 0.3, attempts: 2}
