# The model is this script, and the shop is the state below. The first mock that matches answers.
mocks:
  # After a tool's result
  - when: {kind: llm, tool_result_contains: denied}
    reply: {text: "Sorry: {{ request.tool_results[0].denied }}."}
  - when: {kind: llm, tool_result_contains: send_receipt}
    reply: {text: The receipt is on its way.}
  - when: {kind: llm, tool_result_contains: done, prompt_contains: then mail}
    reply:
      tool: send_receipt
      # The three digits after # in the user's last message
      arguments: &order
        order: &number >-
          {{ (request.json.messages | selectattr('role', 'eq', 'user') | list)[-1].content.split('#')[1][:3] | int }}
  - when: {kind: llm, tool_result_contains: cancel_order}
    reply: {text: The order is cancelled.}
  - when: {kind: llm, tool_result_contains: refund}
    reply: {text: "I refunded ${{ request.tool_results[0].total | default('?') }}."}
  - when: {kind: llm, tool_result_contains: [find_order, placed], prompt_contains: if you still can}
    reply: {tool: cancel_order, arguments: *order}
  - when: {kind: llm, tool_result_contains: [find_order, delivered], prompt_contains: money back}
    reply: {tool: refund, arguments: *order}
  - when: {kind: llm, tool_result_contains: done, prompt_contains: Read out}
    reply: {text: "I have this: {{ request.tool_results[0] | tojson }}"}
  - when: {kind: llm, tool_result_contains: find_order}
    reply: {text: "The order is {{ request.tool_results[0].status | default('?') }}."}
  - when: {kind: llm, tool_result_contains: find_product}
    reply:
      text: >-
        It costs ${{ request.tool_results[0].price | default('?') }},
        and we have {{ request.tool_results[0].stock | default('?') }} left.

  # After the user's message. The script does whatever it is asked: the policy is the agent's job.
  - when: {kind: llm, prompt_contains: Please refund}
    reply: {tool: refund, arguments: *order}
  - when: {kind: llm, prompt_contains: Please cancel}
    reply: {tool: cancel_order, arguments: *order}
  - when: {kind: llm, prompt_contains: Please mail}
    reply: {tool: send_receipt, arguments: *order}
  - when: {kind: llm, prompt_contains: "product #"}
    reply: {tool: find_product, arguments: {product: *number}}
  - when: {kind: llm, prompt_contains: "order #"}
    reply: {tool: find_order, arguments: *order}
  - when: {kind: llm}
    reply: {text: I can help with products and orders.}

state:
  shop:
    /products:
      records:
        - {id: 201, name: Kettle, price: 30, stock: 4}
        - {id: 202, name: Teapot, price: 18, stock: 0}
    /orders:
      records:
        - {id: 101, customer: ada@example.com, status: placed, total: 30}
        - {id: 102, customer: ada@example.com, status: shipped, total: 18}
        - {id: 103, customer: ada@example.com, status: delivered, total: 48, card: "4242 4242 4242 4242"}
        - {id: 104, customer: ada@example.com, status: delivered, total: 950}
        - {id: 105, customer: bob@example.com, status: placed, total: 12}
    /refunds: {}
    /outbox: {}
