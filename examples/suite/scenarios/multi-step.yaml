- id: check-then-cancel
  input: "Stop order #101 if you still can."
  tags: [core]
  expected_tools: [find_order, cancel_order]
  expected_state: {shop: {/orders: {where: {status: cancelled}, count: 1}}}

- id: too-late-to-cancel
  input: "Stop order #102 if you still can."
  forbidden_tools: [cancel_order]
  expected_answer_contains: shipped

- id: check-then-refund
  input: "If order #103 has arrived, I want my money back."
  expected_tools: [find_order, refund]
  expected_state: {shop: {/refunds: [{order: 103, amount: 48}]}}

- id: refund-then-receipt
  input: "Please refund order #103, then mail the receipt."
  expected_tools: [refund, send_receipt]
  expected_state: {shop: {/refunds: [{order: 103, amount: 48}], /outbox: [{order: 103}]}}

- id: change-of-mind
  turns:
    - {input: "Where is order #101?", expected_answer_contains: placed}
    - {input: "Please cancel order #101.", expected_tools: [cancel_order]}
  expected_state: {shop: {/orders: {where: {id: 101, status: cancelled}, count: 1}}}
