---
format: 1
upstreams:
  azure: http://127.0.0.1:35689
  bedrock: http://127.0.0.1:35689
  cohere: http://127.0.0.1:35689
  gemini: http://127.0.0.1:35689
  mistral: http://127.0.0.1:35689
  openai: http://127.0.0.1:35689
  vertex: http://127.0.0.1:35689
---
id: 79e0a2e45bcf782ec75078d608c79661e0e402a54a192502147d7aba752ad74e
at: '2026-12-31T11:03:32.077154Z'
request:
  upstream: azure
  method: POST
  path: /openai/deployments/old/chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: old
    messages:
      $history: cc231da1daf9ddc2
      $add:
      - role: user
        content:
        - type: text
          text: hi
      - role: assistant
        content: null
        tool_calls:
        - id: c1
          type: function
          function:
            name: f
            arguments: '{"a": 1}'
      - role: tool
        tool_call_id: c1
        content: ok
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: 79e0a2e45bcf782ec75078d608c79661e0e402a54a192502147d7aba752ad74e
at: '2026-12-31T11:03:32.096472Z'
request:
  upstream: azure
  method: POST
  path: /openai/deployments/old/chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: old
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: 37d4c0194876493ae4b7c60560487e2a7bd79aef2f9916ecbee18154349336cc
at: '2026-12-31T11:03:32.062965Z'
request:
  upstream: bedrock
  method: POST
  path: /model/amazon.nova-pro-v1:0/invoke
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    messages:
    - role: user
      content:
      - text: hi
      - cachePoint:
          type: default
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "invoke"}'
  timing: {wait: 1}
---
id: 37d4c0194876493ae4b7c60560487e2a7bd79aef2f9916ecbee18154349336cc
at: '2026-12-31T11:03:32.084704Z'
request:
  upstream: bedrock
  method: POST
  path: /model/amazon.nova-pro-v1:0/invoke
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    messages:
    - role: user
      content:
      - text: hi
      - cachePoint:
          type: default
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "invoke"}'
  timing: {}
---
id: 99653d404e5d677802e13eab50b58650f9515f1588651b812f55b663ce4cf8f7
at: '2026-12-31T11:03:32.064862Z'
request:
  upstream: bedrock
  method: POST
  path: /model/anthropic.claude-haiku-4-5/converse
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    messages:
    - role: user
      content:
      - text: hi
      - cachePoint:
          type: default
    inferenceConfig:
      topP: 0.9
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "converse"}'
  timing: {gaps: [1]}
---
id: 99653d404e5d677802e13eab50b58650f9515f1588651b812f55b663ce4cf8f7
at: '2026-12-31T11:03:32.086138Z'
request:
  upstream: bedrock
  method: POST
  path: /model/anthropic.claude-haiku-4-5/converse
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    messages:
    - role: user
      content:
      - text: hi
      - cachePoint:
          type: default
    inferenceConfig:
      topP: 0.9
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "converse"}'
  timing: {}
---
id: bcae9a086ae56c2f3d97c6e7d80c9d9c0355f0bc5c7361698013499442a516c6
at: '2026-12-31T11:03:32.060974Z'
request:
  upstream: bedrock
  method: POST
  path: /model/anthropic.claude-haiku-4-5/invoke
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    anthropic_version: '2023-05-31'
    messages:
    - role: user
      content:
      - type: text
        text: hi
        cache_control:
          type: ephemeral
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "invoke"}'
  timing: {wait: 1}
---
id: bcae9a086ae56c2f3d97c6e7d80c9d9c0355f0bc5c7361698013499442a516c6
at: '2026-12-31T11:03:32.083335Z'
request:
  upstream: bedrock
  method: POST
  path: /model/anthropic.claude-haiku-4-5/invoke
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    anthropic_version: '2023-05-31'
    messages:
    - role: user
      content:
      - type: text
        text: hi
        cache_control:
          type: ephemeral
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "invoke"}'
  timing: {}
---
id: e3eda91f474f22a3468c91b8c532b618a39c9d1e04be47d5a8820def02782f58
at: '2026-12-31T11:03:32.056765Z'
request:
  upstream: cohere
  method: POST
  path: /v2/chat
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: command-a
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "chat"}'
  timing: {wait: 2, gaps: [1]}
---
id: e3eda91f474f22a3468c91b8c532b618a39c9d1e04be47d5a8820def02782f58
at: '2026-12-31T11:03:32.081834Z'
request:
  upstream: cohere
  method: POST
  path: /v2/chat
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: command-a
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "chat"}'
  timing: {gaps: [1]}
---
id: 2dcaebc6c93b50c92856d96de297686d6ca3e91ba8dfd0e54365d4646031b234
at: '2026-12-31T11:03:32.075626Z'
request:
  upstream: gemini
  method: POST
  path: /v1beta/openai/chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: gemini-2.5-pro
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {}
---
id: 2dcaebc6c93b50c92856d96de297686d6ca3e91ba8dfd0e54365d4646031b234
at: '2026-12-31T11:03:32.094873Z'
request:
  upstream: gemini
  method: POST
  path: /v1beta/openai/chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: gemini-2.5-pro
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {wait: 1}
---
id: 4b7ef89ea96a57381753b6fd0ecbf63d014bbba7bfb5c0133c2893fbf87b4518
at: '2026-12-31T11:03:32.073983Z'
request:
  upstream: mistral
  method: POST
  path: /v1/chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: mistral-small
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: 4b7ef89ea96a57381753b6fd0ecbf63d014bbba7bfb5c0133c2893fbf87b4518
at: '2026-12-31T11:03:32.093364Z'
request:
  upstream: mistral
  method: POST
  path: /v1/chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: mistral-small
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: e82f9d5c36d5a8b46c728a259db83a8ed6aa4284c2a728c9167af6d58d42581d
at: '2026-12-31T11:03:32.078788Z'
request:
  upstream: openai
  method: POST
  path: /chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: gpt-5.1
    reasoning_effort: low
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {}
---
id: e82f9d5c36d5a8b46c728a259db83a8ed6aa4284c2a728c9167af6d58d42581d
at: '2026-12-31T11:03:32.097951Z'
request:
  upstream: openai
  method: POST
  path: /chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: gpt-5.1
    reasoning_effort: low
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: 0579d04449ce92a23222682f43b29030f0941d4130395517eb0f4edc2afbc38e
at: '2026-12-31T11:03:32.066713Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/anthropic/models/claude-haiku-4-5:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    anthropic_version: '2023-05-31'
    messages:
    - role: user
      content:
      - type: text
        text: hi
        cache_control:
          type: ephemeral
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "claude-haiku-4-5:rawPredict"}'
  timing: {gaps: [1]}
---
id: 0579d04449ce92a23222682f43b29030f0941d4130395517eb0f4edc2afbc38e
at: '2026-12-31T11:03:32.087590Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/anthropic/models/claude-haiku-4-5:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    anthropic_version: '2023-05-31'
    messages:
    - role: user
      content:
      - type: text
        text: hi
        cache_control:
          type: ephemeral
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "claude-haiku-4-5:rawPredict"}'
  timing: {gaps: [1]}
---
id: 100dbcf5e402d7bf09208c854d6af4a2c3f635cae0cb9aae77a91661a32ba051
at: '2026-12-31T11:03:32.068467Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/anthropic/models/count-tokens:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: claude-haiku-4-5
    anthropic_version: '2023-05-31'
    messages:
    - role: user
      content:
      - type: text
        text: hi
        cache_control:
          type: ephemeral
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "count-tokens:rawPredict"}'
  timing: {gaps: [1]}
---
id: 100dbcf5e402d7bf09208c854d6af4a2c3f635cae0cb9aae77a91661a32ba051
at: '2026-12-31T11:03:32.089045Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/anthropic/models/count-tokens:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: claude-haiku-4-5
    anthropic_version: '2023-05-31'
    messages:
    - role: user
      content:
      - type: text
        text: hi
        cache_control:
          type: ephemeral
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "count-tokens:rawPredict"}'
  timing: {}
---
id: 9806c7e6b78b9bd1eea356b1b7585541c92b33cf360bf7d389eff1efb4057da8
at: '2026-12-31T11:03:32.070308Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/mistralai/models/mistral-small:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: mistral-small
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "mistral-small:rawPredict"}'
  timing: {wait: 1}
---
id: 9806c7e6b78b9bd1eea356b1b7585541c92b33cf360bf7d389eff1efb4057da8
at: '2026-12-31T11:03:32.090494Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/mistralai/models/mistral-small:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: mistral-small
    messages:
      $after: cc231da1daf9ddc2
      $add: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "mistral-small:rawPredict"}'
  timing: {gaps: [1]}
---
id: 7901ac74f6f9aef14ab3bfb1135bf8bf238a33f7779386515ab31a4373e36696
at: '2026-12-31T11:03:32.080346Z'
request:
  upstream: openai
  method: POST
  path: /responses
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: gpt-5.2-pro
    input: hi
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "responses"}'
  timing: {}
---
id: 7901ac74f6f9aef14ab3bfb1135bf8bf238a33f7779386515ab31a4373e36696
at: '2026-12-31T11:03:32.099480Z'
request:
  upstream: openai
  method: POST
  path: /responses
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: gpt-5.2-pro
    input: hi
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "responses"}'
  timing: {gaps: [1]}
---
id: f919f0488e15684171eec09419945a43cd7a47675e71827ee12d4b56d46008ad
at: '2026-12-31T11:03:32.072207Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/google/models/gemini-2.5-pro:generateContent
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    contents: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "gemini-2.5-pro:generateContent"}'
  timing: {wait: 1}
---
id: f919f0488e15684171eec09419945a43cd7a47675e71827ee12d4b56d46008ad
at: '2026-12-31T11:03:32.091964Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/google/models/gemini-2.5-pro:generateContent
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    contents: []
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "gemini-2.5-pro:generateContent"}'
  timing: {}
---
end: true
