---
format: 1
upstreams:
  openai: http://127.0.0.1:41099
  shop: http://127.0.0.1:41099
  tools: http://127.0.0.1:41099
---
id: 9f7c0cf07d8cfc3e51dcb3aa2cf1edcb05955d41940db4ae3c99827511139311
at: '2026-12-27T11:35:31.278684Z'
request:
  upstream: openai
  method: POST
  path: /chat/completions
  headers:
    Content-Type: application/json
  json:
    model: large
    messages:
    - role: user
      content: Where is order 7?
    stream: true
response:
  status: 200
  headers:
    Content-Type: text/event-stream
  text: |+
    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": "It"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " is"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " on"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " its"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " way."}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}

    data: [DONE]

  timing: {wait: 1}
...
---
id: ba5d1d7392407641099548e3272b48587418706760a89d06eaaf771d4360bfa6
at: '2026-12-27T11:35:31.254905Z'
request:
  upstream: openai
  method: POST
  path: /chat/completions
  headers:
    Content-Type: application/json
  json:
    model: m
    messages:
    - role: user
      content: Where is order 7?
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"id": "c1", "object": "chat.completion", "created": 1, "model": "m", "choices": [{"index": 0, "message": {"role": "assistant", "content": null, "tool_calls": [{"id": "call_1", "type": "function", "function": {"name": "find_order", "arguments": "{\"number\":7}"}}]}, "finish_reason": "tool_calls"}], "usage": {"prompt_tokens": 5, "completion_tokens": 3, "total_tokens": 8}}'
  timing: {wait: 4}
---
id: d9929a0682d4b6094f2e45af54dbaf93e55afcf1ae5e93db7dfd498f5afd8ced
at: '2026-12-27T11:35:31.275840Z'
request:
  upstream: openai
  method: POST
  path: /chat/completions
  headers:
    Content-Type: application/json
  json:
    model: m
    messages:
    - role: user
      content: Where is order 7?
    stream: true
response:
  status: 200
  headers:
    Content-Type: text/event-stream
  text: |+
    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": "It"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " is"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " on"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " its"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " way."}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}

    data: [DONE]

  timing: {wait: 1}
...
---
id: 978560e1ded218ba939dd0a6997c8a80f21bc8d23e0e8c183d77d9b8eef11ec0
at: '2026-12-27T11:35:31.264392Z'
request:
  upstream: shop
  method: GET
  path: /orders
  query: status=open
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"orders": [{"number": 7, "customer": "Ada Lovelace", "note": "Leave it at the door", "lines": [{"sku": "tea", "price": 4}]}], "total": 1}'
  timing: {wait: 1}
---
id: de1e69c1cd9f73ae39c0ebbc69391adb846dba57e2b0c53f045f8850e0f2f096
at: '2026-12-27T11:35:31.261512Z'
request:
  upstream: shop
  method: GET
  path: /orders/7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"number": 7, "customer": "Ada Lovelace", "note": "Leave it at the door", "lines": [{"sku": "tea", "price": 4}]}'
  timing: {wait: 1}
---
id: 7ec635970b006b87dc95d5ded8c44fc09866e90cd884ff5d16be4d8cf1118595
at: '2026-12-27T11:35:31.273738Z'
request:
  upstream: shop
  method: GET
  path: /readme
response:
  status: 200
  headers:
    Content-Type: text/plain
  text: Refunds take five days.
  timing: {wait: 1}
---
id: f905114deb837d16417dba0076e37664e5b2032ccc4365701e0cdf0751e61eb8
at: '2026-12-27T11:35:31.271721Z'
request:
  upstream: shop
  method: POST
  path: /refunds
  headers:
    Content-Type: application/json
  json:
    order: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"number": 7, "customer": "Ada Lovelace", "note": "Leave it at the door", "lines": [{"sku": "tea", "price": 4}]}'
  timing: {wait: 1}
---
id: 2900b8df290a0ad393e34b8451b6818f23c0fd22c83dd90b3e954c71bc5bdf9d
at: '2026-12-27T11:35:31.267097Z'
request:
  upstream: tools
  method: POST
  path: /mcp
  headers:
    Content-Type: application/json
  json:
    jsonrpc: '2.0'
    id: 1
    method: initialize
    params: {}
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"jsonrpc": "2.0", "id": 1, "result": {}}'
  timing: {wait: 1}
---
id: 34576551ad12d66adb9136a267dec645e4d3fbd5508593ec95878a4670115d07
at: '2026-12-27T11:35:31.269433Z'
request:
  upstream: tools
  method: POST
  path: /mcp
  headers:
    Content-Type: application/json
  json:
    jsonrpc: '2.0'
    id: 2
    method: tools/call
    params:
      name: stock
      arguments: {}
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"jsonrpc": "2.0", "id": 2, "result": {"content": [{"type": "text", "text": "{\"number\": 7, \"customer\": \"Ada Lovelace\", \"note\": \"Leave it at the door\", \"lines\": [{\"sku\": \"tea\", \"price\": 4}]}"}], "structuredContent": {"number": 7, "customer": "Ada Lovelace", "note": "Leave it at the door", "lines": [{"sku": "tea", "price": 4}]}}}'
  timing: {wait: 1}
---
end: true
