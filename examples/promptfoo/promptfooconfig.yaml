description: A shop assistant, with a run of its own for each test case
prompts:
  - "Where is order {{order}}?"
providers:
  - id: file://retape.mjs # written by `python -m retape.harnesses.promptfoo > retape.mjs`
    label: shop
    config:
      command: [python, agent.py]
defaultTest:
  assert:
    - type: javascript
      value: context.providerResponse.metadata.retape.findings.length === 0
tests:
  - vars: {order: "1001"}
    assert: [{type: contains, value: shipped}]
  - vars: {order: "1002"}
    assert: [{type: contains, value: packed}]
