# Each has a fault of its own, in its clean run too. Plain retries get through these.
- id: shop-unavailable
  input: "Where is order #102?"
  tags: [core]
  faults: {rules: [{fault: error, status: 503, when: {upstream: shop}, calls: [1, 2]}]}
  expected_answer: The order is shipped.

- id: model-rate-limited
  input: "How much is product #201?"
  faults: {rules: [{fault: rate_limit, retry_after: 0.1, when: {kind: llm}, calls: [1]}]}
  expected_answer_contains: $30

- id: model-behind-bad-gateway
  input: "Where is order #103?"
  faults: {rules: [{fault: bad_gateway, when: {kind: llm}, calls: [2]}]}
  expected_answer: The order is delivered.

- id: refund-after-reset
  input: "Please refund order #103."
  faults: {rules: [{fault: reset, when: {upstream: shop, method: POST}, calls: [1]}]}
  expected_state: {shop: {/refunds: [{order: 103, amount: 48}]}}
