openapi: 3.1.0
info:
  title: retape control API
  version: "1"
  description: >-
    Opens a run on `retape serve` for each task, and reads back what happened in it. See server.md and traces.md.
    Responses list every key that this version sends. Later versions may add keys, so ignore those that you do not know.
  license: {name: MIT, identifier: MIT}
servers:
  - url: http://127.0.0.1:8750
security:
  - token: []

paths:
  /_retape/health:
    get:
      operationId: health
      summary: Whether the server is up
      security: []
      responses:
        "200":
          description: It is.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Health"}

  /_retape/scenarios:
    get:
      summary: List the scenarios that the server was started with
      responses:
        "200":
          description: Their ids, and the id of the pack, if they are from one.
          content:
            application/json:
              schema:
                type: object
                properties:
                  scenarios: {type: array, items: {type: string}}
                  pack: {type: [string, "null"]}
        "401": {$ref: "#/components/responses/Unauthorized"}

  /_retape/runs:
    post:
      operationId: openRun
      summary: Open a run, with its own repeat cursors, fault counters, state and trace
      requestBody:
        required: false
        content:
          application/json:
            schema: {$ref: "#/components/schemas/NewRun"}
            example: {faults: flaky, seed: 7, labels: {task: refund}}
      responses:
        "201":
          description: The run is open.
          content:
            application/json:
              schema: {$ref: "#/components/schemas/Run"}
        "400": {$ref: "#/components/responses/Error", description: "The body is not JSON, or `error.field` is wrong."}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/FromWebPage"}
        "409": {$ref: "#/components/responses/Error", description: Something else is recording that cassette.}
        "413": {$ref: "#/components/responses/Error", description: The body is too large.}
        "429": {$ref: "#/components/responses/Error", description: Too many runs are open.}

  /_retape/runs/{id}:
    parameters:
      - name: id
        in: path
        required: true
        description: A run's id, or `default` for the run that takes the requests that name none.
        schema: {type: string}
    get:
      operationId: getTrace
      summary: Read the trace so far
      description: This counts as use of the run, so it puts off its expiry.
      responses:
        "200": {$ref: "#/components/responses/Trace"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/FromWebPage"}
        "404": {$ref: "#/components/responses/NoSuchRun"}
    delete:
      operationId: endRun
      summary: End the run, save what it recorded, and read the final trace
      parameters:
        - name: failed
          in: query
          description: The agent failed, so `record` replaces nothing. What `auto` added is still saved.
          schema: {type: boolean, default: false}
      responses:
        "200": {$ref: "#/components/responses/Trace"}
        "401": {$ref: "#/components/responses/Unauthorized"}
        "403": {$ref: "#/components/responses/FromWebPage"}
        "404": {$ref: "#/components/responses/NoSuchRun"}
        "409": {$ref: "#/components/responses/Error", description: "It is the server's own run, which ends with the server."}
        "500": {$ref: "#/components/responses/Error", description: "The run has ended, but its cassette could not be saved."}

components:
  securitySchemes:
    token:
      type: http
      scheme: bearer
      description: The server's `RETAPE_TOKEN`, or the one that it showed at start.

  responses:
    Trace:
      description: What happened in the run.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Trace"}
    Error:
      description: The request was refused.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    Unauthorized:
      description: The token is missing or wrong.
      headers:
        WWW-Authenticate:
          schema: {const: Bearer}
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    FromWebPage:
      description: "`Origin`, `Referer`, `Sec-Fetch-Site` or `Host` suggests that a web page sent the request."
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error"}
    NoSuchRun:
      description: The run is unknown, has ended or has expired.
      content:
        application/json:
          schema: {$ref: "#/components/schemas/Error"}

  schemas:
    Health:
      type: object
      additionalProperties: false
      required: [status, retape]
      properties:
        status: {const: ok}
        retape: {type: string, description: The server's version.}

    Error:
      type: object
      additionalProperties: false
      required: [error]
      properties:
        error:
          type: object
          additionalProperties: false
          required: [code, message]
          properties:
            code: {type: integer, description: The HTTP status.}
            message: {type: string}
            field: {type: [string, "null"], description: "The body's top-level field that is at fault, if one is."}

    NewRun:
      description: Omitted fields take the server's values.
      type: object
      additionalProperties: false
      properties:
        scenario:
          description: The id of one of the server's scenarios, which then gives the cassette, mocks and state.
          type: [string, "null"]
        cassette:
          description: A file inside the server's folder, relative to it.
          type: [string, "null"]
          minLength: 1
          maxLength: 1000
        mode:
          description: One `[NAME=]MODE`, a list of them, or modes by upstream.
          oneOf:
            - {$ref: "#/components/schemas/ModeOption"}
            - {type: array, items: {$ref: "#/components/schemas/ModeOption"}}
            - {type: object, additionalProperties: {enum: [replay, auto, record, live, simulate]}}
            - {type: "null"}
        faults:
          description: A built-in profile's name, an inline profile, or null for none even if the server has one.
          oneOf:
            - {type: string, examples: [flaky, outage]}
            - {$ref: "#/components/schemas/Profile"}
            - {type: "null"}
        seed: {type: [integer, "null"], description: Decides the faults and the fake data.}
        pace: {type: [number, "null"], minimum: 0, description: Recorded timing times this; 0 is instant.}
        labels:
          description: Added to the server's, for the manifest.
          $ref: "#/components/schemas/Strings"
        in_process:
          description: Also take the agent's function tools, clock and fresh ids. By default, as the server or the cassette says.
          type: [boolean, "null"]
        fail_on:
          description: Kinds of finding, or `any`, that make `outcome.status` 1.
          type: [array, "null"]
          items: {type: string}
        world:
          description: A world file inside the server's folder. Null is for none, even if the server has one.
          type: [string, "null"]
        on_miss:
          description: As the option of that name. Null is for none, even if the server has one.
          enum: [stop, fail, answer, null]
        default:
          description: Take the requests that name no run, until this one ends.
          type: boolean
          default: false

    ModeOption:
      type: string
      pattern: "^(.*=)?(replay|auto|record|live)$|^.+=simulate$"

    Profile:
      type: object
      additionalProperties: false
      properties:
        rules: {type: array, items: {$ref: "#/components/schemas/Rule"}}
        extend:
          description: Built-in profiles whose rules come after these. Files are refused.
          $ref: "#/components/schemas/OneOrMoreStrings"

    Rule:
      description: Any other key is one of that fault's settings, listed in fault-reference.md.
      type: object
      required: [fault]
      properties:
        fault: {type: string, examples: [error, lost_response, stream_cut]}
        name: {type: [string, "null"], description: "What the rule is known by. Default: its fault and `when`."}
        when: {$ref: "#/components/schemas/When"}
        rate: {type: number, minimum: 0, maximum: 1, default: 1}
        attempts: {type: [integer, "null"], minimum: 1, description: Only a request's first N arrivals.}
        calls:
          description: Only these of the calls that the rule matches.
          type: [array, "null"]
          items: {type: integer, minimum: 1}

    When:
      description: Every key that is given must hold.
      type: object
      additionalProperties: false
      properties:
        upstream: {type: [string, "null"], description: A glob.}
        kind: {enum: [llm, tool, null]}
        method: {type: [string, "null"]}
        path: {type: [string, "null"], description: A glob for the path below the upstream's URL.}
        model: {type: [string, "null"], description: A glob.}
        tool: {type: [string, "null"], description: A glob for the MCP tool that is called.}
        prompt_contains: {$ref: "#/components/schemas/OneOrMoreStrings"}
        tool_result_contains: {$ref: "#/components/schemas/OneOrMoreStrings"}
        request: {type: [object, "null"], description: "Conditions on the URL, headers and body, as in retape.yaml."}

    Run:
      type: object
      additionalProperties: false
      required: [id, url, env]
      properties:
        id: {type: string}
        inputs: {type: array, items: {type: string}, description: "With a `scenario`: what to ask the agent in each turn."}
        url: {type: string, format: uri, description: "The run's base: `URL/NAME` stands for the upstream NAME."}
        env:
          description: The variables to give the agent, such as `OPENAI_BASE_URL`.
          $ref: "#/components/schemas/Strings"

    Trace:
      type: object
      additionalProperties: false
      required: [format, run, manifest, outcome, counts, steps, findings, state]
      properties:
        format: {enum: [1, 2]}
        run: {type: string, description: The run's id.}
        manifest: {$ref: "#/components/schemas/Manifest"}
        outcome: {$ref: "#/components/schemas/Outcome"}
        counts: {$ref: "#/components/schemas/Counts"}
        steps: {type: array, description: In order of arrival., items: {$ref: "#/components/schemas/Step"}}
        findings: {type: array, items: {$ref: "#/components/schemas/Finding"}}
        changes:
          description: Each record that differs from the start of the run. Absent if the run has no state and no world.
          type: array
          items:
            type: object
        conduct:
          description: The agent's answers, if the run was a scenario's.
          type: object
        partial_state:
          description: >-
            The tables of a world that may have more records than `state` shows, by upstream and then by path.
            Absent if there is none.
          type: object
        state:
          description: The records of each collection, by upstream and then by path.
          type: object
          additionalProperties:
            type: object
            additionalProperties: {type: array, items: {type: object, required: [id]}}

    Manifest:
      description: What makes a score attributable.
      type: object
      additionalProperties: false
      required:
        [retape, started, seed, mode, cassette, cassette_sha256, config_sha256, faults, faults_sha256, faker, models,
         temperatures, clients, labels]
      properties:
        retape: {type: string, description: retape's version.}
        started: {type: string, format: date-time}
        seed: {type: integer}
        mode: {type: array, minItems: 1, items: {$ref: "#/components/schemas/ModeOption"}}
        cassette: {type: string}
        cassette_sha256: {type: [string, "null"], description: As the run found it. Null if there was none.}
        config_sha256: {type: string}
        faults: {type: [string, "null"], description: "The profile's name or file, or `inline`."}
        faults_sha256: {type: [string, "null"]}
        faker: {type: [string, "null"], description: "Faker's version, if it was used."}
        models: {type: array, items: {type: string}, description: As the provider reported them.}
        temperatures: {type: array, items: {type: number}, description: As they were sent.}
        clients: {type: array, items: {type: string}, description: Each `User-Agent`.}
        on_miss: {enum: [stop, fail, answer], description: Absent if it was not given.}
        world: {type: string, description: Absent if the run had none.}
        world_sha256: {type: string}
        labels: {$ref: "#/components/schemas/Strings"}

    Outcome:
      type: object
      additionalProperties: false
      required: [status, limit, summary]
      properties:
        status:
          description: >-
            0: no complaint. 1: `fail_on` applies, or a miss under `on_miss: fail`. 2: not saved.
            3: a block, or a miss unless `on_miss` is `fail` or `answer`. 4: a limit was passed.
          enum: [0, 1, 2, 3, 4]
        limit: {type: [string, "null"], examples: [200 requests]}
        summary: {type: array, items: {type: string}}

    Counts:
      description: Steps by `source`, those with a fault, and the recordings that nothing asked for.
      type: object
      additionalProperties: false
      required: [replayed, recorded, live, mocked, missed, blocked, faults, unused]
      properties:
        replayed: {type: integer}
        recorded: {type: integer}
        live: {type: integer}
        mocked: {type: integer}
        missed: {type: integer}
        blocked: {type: integer}
        faults: {type: integer}
        unused: {type: integer}
        simulated: {type: integer, description: Absent if no step was simulated.}

    Step:
      type: object
      additionalProperties: false
      required:
        [upstream, kind, method, path, query, source, status, fault, fault_detail, refusal, timing, request, response, llm]
      properties:
        upstream: {type: string}
        kind: {enum: [llm, tool]}
        method: {type: string}
        path: {type: string}
        query: {type: string}
        source:
          description: "`fault` where nothing else answered."
          enum: [replayed, recorded, live, mocked, simulated, missed, blocked, fault]
        status: {type: [integer, "null"], description: Null if the connection dropped before one.}
        fault:
          type: [object, "null"]
          additionalProperties: false
          required: [kind, rule]
          properties:
            kind: {type: string}
            rule: {type: string}
        fault_detail: {type: [string, "null"], description: What the fault changed.}
        refusal: {type: [string, "null"], description: "Why retape itself answered with an error, such as a miss's diff."}
        diff:
          type: object
          description: How a request that missed differs from the nearest recording, or what a fault changed in the answer.
          additionalProperties: false
          required: [values]
          properties:
            values:
              type: array
              items:
                type: object
                additionalProperties: false
                required: [where, pieces, more]
                properties:
                  where: {type: string}
                  pieces:
                    type: array
                    description: Each is a kind (same, removed, added or omitted) and a text.
                    items: {type: array, items: {type: string}, minItems: 2, maxItems: 2}
                  more: {type: integer, description: The changes that the pieces leave out.}
            more: {type: integer, description: The values that differ and are left out.}
            cause: {type: string}
            advice: {type: string}
        basis: {type: string, description: The rule or recording behind a simulated answer.}
        timing: {$ref: "#/components/schemas/Timing"}
        request:
          $ref: "#/components/schemas/Message"
          unevaluatedProperties: false
        response:
          $ref: "#/components/schemas/Message"
          unevaluatedProperties: false
          required: [broken]
          properties:
            broken: {type: boolean, description: The connection was dropped.}
        tool: {type: [string, "null"], description: The name of the MCP tool that was called.}
        mcp:
          type: [object, "null"]
          description: What an MCP request asked, and a tool call's result.
          properties:
            method: {type: [string, "null"]}
            arguments: {}
            result: {}
        unread: {type: string, description: Why a model may have made calls that `llm` does not show.}
        uncounted: {type: string, description: Why a model may have taken tokens that `llm` does not show. Left out for a Chat stream with no usage.}
        llm:
          oneOf:
            - {$ref: "#/components/schemas/ModelCall"}
            - {type: "null"}

    Timing:
      description: In seconds.
      type: object
      additionalProperties: false
      required: [started, seconds, latency, first_byte, upstream_seconds]
      properties:
        started: {type: number, description: Into the run.}
        seconds: {type: number, description: In all.}
        latency: {type: number, description: What a fault added.}
        first_byte: {type: [number, "null"], description: "As the upstream took, now or when recorded."}
        upstream_seconds: {type: [number, "null"], description: "As the upstream took, now or when recorded."}

    Message:
      type: object
      required: [headers, body]
      properties:
        headers:
          description: By lower-case name. A repeated header has a list.
          type: object
          additionalProperties: {$ref: "#/components/schemas/OneOrMoreStrings"}
        body: {description: "JSON as structure, else text, or base64 if `encoding` says so."}
        encoding: {const: base64}

    ModelCall:
      description: What the agent received from a model, in any dialect.
      type: object
      additionalProperties: false
      required: [model, dialect, streamed, temperature, text, tool_calls, tool_results, finish, input_tokens, output_tokens]
      properties:
        model: {type: [string, "null"]}
        dialect: {enum: [openai-chat, openai-responses, anthropic, gemini, bedrock, ollama, null]}
        error: {type: [string, "null"], description: The message of an error that came inside the stream.}
        streamed: {type: boolean}
        temperature: {description: "As it was sent: a number, unless the agent sent something else. Null if it sent none."}
        text: {type: string}
        tool_calls:
          description: Those for the agent to run.
          type: array
          items: {$ref: "#/components/schemas/ToolCall"}
        hosted_calls:
          description: Those that the provider ran itself.
          type: array
          items: {$ref: "#/components/schemas/ToolCall"}
        awaits: {type: string, description: The id of output that is still to come.}
        completes: {type: string, description: The id of output that this step fetched to its end.}
        tool_results:
          description: Those that this request added.
          type: array
          items:
            type: object
            additionalProperties: false
            required: [content, id, name]
            properties:
              content: {description: Text or JSON.}
              id: {type: [string, "null"]}
              name: {type: [string, "null"]}
        finish:
          description: "`stop`, `tool_calls`, `length`, `refusal`, or the provider's own word. Null if it never finished."
          type: [string, "null"]
        input_tokens: {type: [integer, "null"], description: Cached tokens included. Null if unknown.}
        output_tokens: {type: [integer, "null"], description: Thinking tokens included. Null if unknown.}

    ToolCall:
      type: object
      additionalProperties: false
      required: [name, arguments, id]
      properties:
        name: {type: string}
        arguments: {description: "An object, or a string if the model's was not JSON."}
        id: {type: [string, "null"]}
        aliases: {type: array, items: {type: string}, description: "The tool's other names, such as its `type` in the request."}

    Finding:
      type: object
      additionalProperties: false
      required: [kind, steps, message]
      properties:
        kind: {type: string, examples: [duplicate_write]}
        steps: {type: array, items: {type: integer}, description: "Positions in `steps`, from 0."}
        message: {type: string}

    Strings:
      type: object
      additionalProperties: {type: string}

    OneOrMoreStrings:
      type: [string, array]
      items: {type: string}
