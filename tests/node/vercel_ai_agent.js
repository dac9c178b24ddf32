// The Vercel AI SDK, streaming from the Responses API. tests/frameworks/agents/trip.py describes the lines in and out.
import { randomUUID } from "node:crypto";
import { createInterface } from "node:readline";

import { createOpenAI } from "@ai-sdk/openai";
import { stepCountIs, streamText, tool } from "ai";
import { z } from "zod";

function gate() {
  let open;
  const opened = new Promise((resolve) => (open = resolve));
  return { open, opened };
}

async function plan({ url, instructions, question, first }) {
  const report = { finished: [], reservation: null };
  const secondStarted = gate();
  const firstFinished = gate();

  async function callApi(name, path, options) {
    if (name === first) {
      await secondStarted.opened;
    } else {
      secondStarted.open();
      await firstFinished.opened;
    }
    try {
      return await (await fetch(`${url}/travel${path}`, options)).json();
    } finally {
      report.finished.push(name);
      firstFinished.open();
    }
  }

  const tools = {
    forecast: tool({
      description: "The weather on a day.",
      inputSchema: z.object({ day: z.string() }),
      execute: ({ day }) => callApi("forecast", `/forecast?day=${day}`),
    }),
    reserve: tool({
      description: "Reserve a room.",
      inputSchema: z.object({ city: z.string() }),
      execute: async ({ city }) => {
        report.reservation = randomUUID();
        const room = await callApi("reserve", `/rooms/${city}`, { method: "POST" });
        return { ...room, reservation: report.reservation };
      },
    }),
  };

  const result = streamText({
    model: createOpenAI({ baseURL: `${url}/openai`, apiKey: "test" })("gpt-4o"),
    system: instructions,
    prompt: question,
    tools,
    stopWhen: stepCountIs(3),
    experimental_telemetry: { isEnabled: false },
    onError: ({ error }) => (report.error = error.message),
  });
  await result.consumeStream();
  return report.error ? report : { ...report, answer: await result.text };
}

for await (const line of createInterface({ input: process.stdin })) {
  console.log(JSON.stringify(await plan(JSON.parse(line))));
}
