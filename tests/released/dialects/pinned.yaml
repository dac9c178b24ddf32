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
id: 0936deac62b659e636a7bdfe95153d0270d6408232561acf3a07328a0d18b517
at: '2026-12-31T11:03:32.871177Z'
request:
  upstream: azure
  method: POST
  path: /openai/deployments/old/chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: new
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
    temperature: 0.0
    seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: 0936deac62b659e636a7bdfe95153d0270d6408232561acf3a07328a0d18b517
at: '2026-12-31T11:03:32.890577Z'
request:
  upstream: azure
  method: POST
  path: /openai/deployments/old/chat/completions
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: new
    messages:
      $after: cc231da1daf9ddc2
      $add: []
    temperature: 0.0
    seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: 37d4c0194876493ae4b7c60560487e2a7bd79aef2f9916ecbee18154349336cc
at: '2026-12-31T11:03:32.854164Z'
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
at: '2026-12-31T11:03:32.878680Z'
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
id: bcae9a086ae56c2f3d97c6e7d80c9d9c0355f0bc5c7361698013499442a516c6
at: '2026-12-31T11:03:32.852091Z'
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
at: '2026-12-31T11:03:32.877257Z'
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
  timing: {gaps: [1]}
---
id: 056cf5097220aef8221b62827f09ddc5ce8bfad4457161f47e8b77d234b8738e
at: '2026-12-31T11:03:32.856274Z'
request:
  upstream: bedrock
  method: POST
  path: /model/anthropic.claude-sonnet-4-5/converse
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
      temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "converse"}'
  timing: {gaps: [1]}
---
id: 056cf5097220aef8221b62827f09ddc5ce8bfad4457161f47e8b77d234b8738e
at: '2026-12-31T11:03:32.880127Z'
request:
  upstream: bedrock
  method: POST
  path: /model/anthropic.claude-sonnet-4-5/converse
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
      temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "converse"}'
  timing: {gaps: [1]}
---
id: e3eda91f474f22a3468c91b8c532b618a39c9d1e04be47d5a8820def02782f58
at: '2026-12-31T11:03:32.847798Z'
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
  timing: {wait: 2}
---
id: e3eda91f474f22a3468c91b8c532b618a39c9d1e04be47d5a8820def02782f58
at: '2026-12-31T11:03:32.875867Z'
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
  timing: {}
---
id: 09b1effbf5bfba9f9f91ad823c0593d9026ce4dd0840df8227159941865f221d
at: '2026-12-31T11:03:32.869536Z'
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
    temperature: 0.0
    seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {}
---
id: 09b1effbf5bfba9f9f91ad823c0593d9026ce4dd0840df8227159941865f221d
at: '2026-12-31T11:03:32.889047Z'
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
    temperature: 0.0
    seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {}
---
id: a7a5cea7e9e25227369ea98a924b5756373472f3d9cc6aafa6cd7502337b5404
at: '2026-12-31T11:03:32.867824Z'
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
    temperature: 0.0
    seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: a7a5cea7e9e25227369ea98a924b5756373472f3d9cc6aafa6cd7502337b5404
at: '2026-12-31T11:03:32.887531Z'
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
    temperature: 0.0
    seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: 11a5448c17a0b99c3df4cc04f31e8827249b64a7bd24b06abed2304f7f19a40e
at: '2026-12-31T11:03:32.872798Z'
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
    temperature: 0.0
    seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {}
---
id: 11a5448c17a0b99c3df4cc04f31e8827249b64a7bd24b06abed2304f7f19a40e
at: '2026-12-31T11:03:32.892101Z'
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
    temperature: 0.0
    seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "completions"}'
  timing: {gaps: [1]}
---
id: 7a62f47772683364bba3cf87e1eaac8b575d8fdb71698a0920b98f824ea7dae7
at: '2026-12-31T11:03:32.859925Z'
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
    model: claude-sonnet-4-5
    temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "claude-haiku-4-5:rawPredict"}'
  timing: {gaps: [1]}
---
id: 7a62f47772683364bba3cf87e1eaac8b575d8fdb71698a0920b98f824ea7dae7
at: '2026-12-31T11:03:32.881605Z'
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
    model: claude-sonnet-4-5
    temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "claude-haiku-4-5:rawPredict"}'
  timing: {}
---
id: 2fe4299950fd67b266804fc53d2e3821e7295cf92a6de8f53b4ad80ff1349468
at: '2026-12-31T11:03:32.861832Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/anthropic/models/count-tokens:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: claude-sonnet-4-5
    anthropic_version: '2023-05-31'
    messages:
    - role: user
      content:
      - type: text
        text: hi
        cache_control:
          type: ephemeral
    temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "count-tokens:rawPredict"}'
  timing: {gaps: [1]}
---
id: 2fe4299950fd67b266804fc53d2e3821e7295cf92a6de8f53b4ad80ff1349468
at: '2026-12-31T11:03:32.883089Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/anthropic/models/count-tokens:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: claude-sonnet-4-5
    anthropic_version: '2023-05-31'
    messages:
    - role: user
      content:
      - type: text
        text: hi
        cache_control:
          type: ephemeral
    temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "count-tokens:rawPredict"}'
  timing: {}
---
id: b5bc35a5caa209be65d9c5b0167882fe1de2149fb8b5d616234250ce1eb6ce87
at: '2026-12-31T11:03:32.863671Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/mistralai/models/mistral-small:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: claude-sonnet-4-5
    messages:
      $after: cc231da1daf9ddc2
      $add: []
    temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "mistral-small:rawPredict"}'
  timing: {wait: 1}
---
id: b5bc35a5caa209be65d9c5b0167882fe1de2149fb8b5d616234250ce1eb6ce87
at: '2026-12-31T11:03:32.884530Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/mistralai/models/mistral-small:rawPredict
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    model: claude-sonnet-4-5
    messages:
      $after: cc231da1daf9ddc2
      $add: []
    temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "mistral-small:rawPredict"}'
  timing: {gaps: [1]}
---
id: ab9b947c4762bb9b7bfe14d69d96ae15e483d451095c0b9177564d337a47806e
at: '2026-12-31T11:03:32.874343Z'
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
    temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "responses"}'
  timing: {gaps: [1]}
---
id: ab9b947c4762bb9b7bfe14d69d96ae15e483d451095c0b9177564d337a47806e
at: '2026-12-31T11:03:32.893629Z'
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
    temperature: 0.0
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "responses"}'
  timing: {gaps: [1]}
---
id: 29c5ffbd6191abba35074c2fd92bddfc66fb6e1873903c58541037c3fdd4974e
at: '2026-12-31T11:03:32.865782Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/google/models/claude-sonnet-4-5:generateContent
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    contents: []
    generationConfig:
      temperature: 0.0
      seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "claude-sonnet-4-5:generateContent"}'
  timing: {gaps: [1]}
---
id: 29c5ffbd6191abba35074c2fd92bddfc66fb6e1873903c58541037c3fdd4974e
at: '2026-12-31T11:03:32.886047Z'
request:
  upstream: vertex
  method: POST
  path: /v1/projects/p/locations/l/publishers/google/models/claude-sonnet-4-5:generateContent
  headers:
    User-Agent: Python-urllib/3.11
    Content-Type: application/json
  json:
    contents: []
    generationConfig:
      temperature: 0.0
      seed: 7
response:
  status: 200
  headers:
    Content-Type: application/json
  text: '{"asked": "claude-sonnet-4-5:generateContent"}'
  timing: {}
---
end: true
