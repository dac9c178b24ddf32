# retape.yaml. Every key is optional: remove the "# " from the lines that you need.
# `retape schema` prints a JSON Schema of this file for your editor.

## Real services, by the base URL that their client takes. The agent gets each address in
## NAME_BASE_URL, or in `env`. openai, anthropic, gemini, bedrock and ollama are built in.
# upstreams:
#   weather: https://staging.weather.example/v2
#   crm: {url: "https://staging.crm.example", env: CRM_URL, reads: ["POST /search"]}  # reads: calls that change nothing

## What makes two requests the same. A miss suggests these lines when they would help.
# match:
#   volatile: [now, uuid, tmp_path, 'job-[0-9a-f]{4}']  # differ on every run; names or regexes
#   mask: [duration, git_hash]      # any value will do; names or regexes
#   ignore: [$.metadata.trace_id]   # JSONPaths into the request body that do not count
#   ignore_query: [ts]
#   headers: [x-tenant]             # request headers that count
#   repeats: sequence               # sequence, strict or reuse: what follows the last recorded answer
#   order: causal                   # or any: serve answers in turn, whatever the run has written

## What to keep off the disk. Credentials are found without any of this.
# redact:
#   env: [CRM_SECRET]               # the values of these variables
#   fields: [$..ssn]                # JSONPaths, in any body
#   keep: [secret]                  # fields and headers that only look like credentials
#   pii: [email, phone, card]       # swapped for stable stand-ins; set RETAPE_SALT to prevent guessing

## Set on every conversation with a model, where its API accepts them.
# pin: {temperature: 0, seed: 7, model: gpt-4o-2024-08-06}

## For --in-process: tools that still run in replay, and whether to leave the agent's clock alone.
# in_process: {run: [think], clock: real}

## Stop a runaway agent.
# limits: {requests: 200, tokens: 200000, seconds: 600, retries: 5}

## Answers that come before the cassette. The first that matches wins.
# mocks:
#   - when: {kind: llm, tool_result_contains: [sunny]}
#     reply: {text: It is sunny.}
#   - when: {kind: llm, prompt_contains: [weather, Oslo]}
#     reply: {tool: get_weather, arguments: {city: Oslo}}
#   - when: {upstream: weather, path: /forecast}
#     reply: {json: {city: "{{ request.query.city }}", sky: sunny}}

## REST collections that start afresh in each run. Writes to them reach no real service.
# state:
#   crm:
#     /tickets: {count: 20, fields: {title: sentence, owner: name, status: [open, closed]}}
#     /outbox: {}

## A model of the tools from `retape world learn`, and your Python for what it cannot learn.
# world: world.yaml
# handlers: {shop: {"POST /orders/{id}/refund": "handlers.py:refund"}}

## Hosts that are no upstream. Replay blocks any that is not listed. Frameworks' telemetry is dropped already.
# hosts: {pass: [files.example.org], drop: [telemetry.example.com, api.example.com/v1/traces]}

## The model that scores answers in `retape test`.
# judge: {model: gpt-4o-mini, samples: 3, rubric: grounded}
