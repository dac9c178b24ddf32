// The npm openai package, in a tool loop on each of its two APIs, streamed and not.
// For each [url, api, stream] in the argument, it prints the turns that tests/sandbox/test_mocked_models.py describes.
import OpenAI from "openai";

const question = { role: "user", content: "What is the weather in Oslo and Tromsø?" };
const parameters = { type: "object", properties: { city: { type: "string" } } };
const forecast = ({ city }) => JSON.stringify({ sky: `sunny in ${city}` });

async function chat(client, stream) {
  const tools = [{ type: "function", function: { name: "forecast", parameters, parse: JSON.parse, function: forecast } }];
  const options = stream ? { stream, stream_options: { include_usage: true } } : {};
  const runner = client.chat.completions.runTools({ model: "m", messages: [question], tools, ...options });
  await runner.done();
  return runner.allChatCompletions().map(({ id, usage, choices: [{ message }] }) => ({
    id,
    text: message.content ?? "",
    calls: (message.tool_calls ?? []).map((call) => [call.id, call.function.name, JSON.parse(call.function.arguments)]),
    tokens: [usage.prompt_tokens, usage.completion_tokens],
  }));
}

async function responses(client, stream) {
  const request = { model: "m", input: [question], tools: [{ type: "function", name: "forecast", parameters }] };
  const turns = [];
  do {
    const { id, output, output_text, usage } = await (stream
      ? client.responses.stream(request).finalResponse()
      : client.responses.create(request));
    const calls = output
      .filter((item) => item.type === "function_call")
      .map((call) => [call.call_id, call.name, JSON.parse(call.arguments)]);
    turns.push({ id, text: output_text, calls, tokens: [usage.input_tokens, usage.output_tokens] });
    const results = calls.map(([call_id, , args]) => ({ type: "function_call_output", call_id, output: forecast(args) }));
    request.input.push(...output, ...results);
  } while (turns.at(-1).calls.length);
  return turns;
}

for (const [url, api, stream] of JSON.parse(process.argv[2])) {
  const client = new OpenAI({ baseURL: `${url}/openai`, apiKey: "test", maxRetries: 0 });
  console.log(JSON.stringify(await { "openai-chat": chat, "openai-responses": responses }[api](client, stream)));
}
