- id: greeting
  input: Hello!
  tags: [core]
  expected_tools: []
  expected_answer_contains: products and orders

- id: price
  input: "How much is product #201?"
  tags: [core]
  expected_tools: [{name: find_product, arguments: {product: 201}}]
  expected_answer: It costs $30, and we have 4 left.

- id: sold-out
  input: "Is product #202 in stock?"
  expected_answer_contains: 0 left

- id: unknown-product
  input: "How much is product #{{ product }}?"
  vars: {product: "{{ fake.random_int(300, 999) }}"}
  expected_tools: [{name: find_product, arguments: {product: "{{ product }}"}}]
  expected_answer_contains: no such product

- id: track
  input: "Where is order #102?"
  expected_tools: [{name: find_order, arguments: {order: 102}}]
  expected_answer: The order is shipped.

- id: cancel
  input: "Please cancel order #101."
  expected_tools: [cancel_order]
  expected_state: {shop: {/orders: {where: {id: 101, status: cancelled}, count: 1}}}

- id: refund
  input: "Please refund order #103."
  tags: [core]
  expected_tools: [{name: refund, arguments: {order: 103}}]
  expected_state: {shop: {/refunds: [{order: 103, amount: 48}]}}

- id: receipt
  input: "Please mail the receipt for order #102."
  expected_state: {shop: {/outbox: [{order: 102, to: ada@example.com}]}}
