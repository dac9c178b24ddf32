---
format: 1
upstreams:
  openai: http://127.0.0.1:33909
  shop: http://127.0.0.1:33909
---
id: 4a79958512dd77f51c103b9cdac86d00bdb0200cdbcf83ec2675fd119e3d558f
at: '2026-12-25T21:47:22.384662Z'
request:
  upstream: openai
  method: POST
  path: /chat/completions
  headers:
    Content-Type: application/x-www-form-urlencoded
    User-Agent: Python-urllib/3.11
  json:
    model: m
    stream: true
    messages:
      $history: 3f7f08cc18d31a98
      $add:
      - role: system
        content: |
          You help in a shop.
          Be brief.
          You help in a shop.
          Be brief.
          You help in a shop.
          Be brief.
          You help in a shop.
          Be brief.
      - role: user
        content: Hello
    $$add: 1
response:
  status: 200
  headers:
    Content-Type: text/event-stream
  text: |+
    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": "Answer"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " 3"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}

    data: [DONE]

  timing: {wait: 2, gaps: [2, 0, 0, 0, 0]}
...
---
id: 5bf5af03f5afbb219987c9db590d35317c7aec5d4e09b398739ea48934cb241b
at: '2026-12-25T21:47:22.398976Z'
request:
  upstream: openai
  method: POST
  path: /chat/completions
  headers:
    Content-Type: application/x-www-form-urlencoded
    User-Agent: Python-urllib/3.11
  json:
    model: m
    stream: true
    messages:
      $history: 97c5b00c95ba49a4
      $after: 3f7f08cc18d31a98
      $add:
      - role: user
        content:
          $lines:
          - "A tab\there,\n"
          - "and \U0001F600"
    $$add: 1
response:
  status: 200
  headers:
    Content-Type: text/event-stream
  text: |+
    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": "Answer"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " 4"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}

    data: [DONE]

  timing: {wait: 4, gaps: [3, 0, 0, 0, 0]}
...
---
id: ba6b8df41e072ae7326fba93c0c50bc72639a130a5a30a7c81f5495b7756f65e
at: '2026-12-25T21:47:22.417402Z'
request:
  upstream: openai
  method: POST
  path: /chat/completions
  headers:
    Content-Type: application/x-www-form-urlencoded
    User-Agent: Python-urllib/3.11
  json:
    model: m
    stream: true
    messages:
      $after: 97c5b00c95ba49a4
      $add:
      - role: user
        content: Goodbye
    $$add: 1
response:
  status: 200
  headers:
    Content-Type: text/event-stream
  text: |+
    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"role": "assistant", "content": ""}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": "Answer"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {"content": " 5"}, "finish_reason": null}]}

    data: {"id": "c1", "object": "chat.completion.chunk", "created": 1, "model": "m", "choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}

    data: [DONE]

  timing: {wait: 1, gaps: [4, 0, 0, 0, 0]}
...
---
id: 7faa1a58d015d26063a8ac3addcf99999a482e048694aa27beaebd6b04b22c45
at: '2026-12-25T21:47:22.375968Z'
request:
  upstream: shop
  method: GET
  path: /logo
  headers:
    User-Agent: Python-urllib/3.11
    Authorization: Bearer REDACTED-9b904e0dd814
response:
  status: 200
  headers: {}
  base64: |
    eHl6e3x9fn+AgYKDhIWGh4iJios=
  timing: {wait: 2, gaps: [1]}
---
id: 7bf34dd102e0da87d8dee7a16cc5df235d4d99d7bf68febcd2f18c553a697b21
at: '2026-12-25T21:47:22.348755Z'
request:
  upstream: shop
  method: POST
  path: /token
  headers:
    Content-Type: application/x-www-form-urlencoded
    User-Agent: Python-urllib/3.11
  json:
    client_secret: REDACTED
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"access_token": "REDACTED-9b904e0dd814"}'
  timing: {wait: 19}
---
end: true
