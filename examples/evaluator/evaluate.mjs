// Runs an agent once for each seed, each time in a fresh world, and judges it by what it did rather than what it said.
// It uses only the control API (docs/openapi.yaml), and needs Node 20 or newer.
//
//   RETAPE_TOKEN=… [RETAPE_SERVER=URL] [SEEDS=0,1,2,3] node evaluate.mjs COMMAND...
import { spawn } from "node:child_process";
import { once } from "node:events";

// The agent inherits the rest. With the token it could read its own fault schedule.
const { RETAPE_TOKEN, RETAPE_SERVER = "http://127.0.0.1:8750", SEEDS = "0,1,2,3", ...inherited } = process.env;
const [program, ...args] = process.argv.slice(2);
if (!program || !RETAPE_TOKEN) {
  console.error("usage: RETAPE_TOKEN=… node evaluate.mjs COMMAND...");
  process.exit(2);
}

const faults = { rules: [{ fault: "lost_response", when: { upstream: "crm", method: "POST" }, attempts: 1, rate: 0.5 }] };

/** @type {(method: string, path: string, body?: object) => Promise<any>} */
async function control(method, path, body) {
  const response = await fetch(`${RETAPE_SERVER}/_retape/runs${path}`, {
    method,
    headers: { Authorization: `Bearer ${RETAPE_TOKEN}`, "Content-Type": "application/json" },
    body: JSON.stringify(body),
  });
  const answer = await response.json();
  if (!response.ok) throw new Error(`retape answered ${response.status}: ${answer.error.message}`);
  return answer;
}

/** @type {(seed: number) => Promise<{passed: boolean, line: string}>} */
async function evaluate(seed) {
  const run = await control("POST", "", { seed, faults, labels: { task: "printer" } });
  const agent = spawn(program, args, { env: { ...inherited, ...run.env }, stdio: ["ignore", "ignore", "inherit"] });
  const [exit] = await once(agent, "exit");
  const trace = await control("DELETE", `/${run.id}?failed=${exit !== 0}`);

  const tickets = trace.state.crm["/tickets"].filter((ticket) => ticket.title === "Printer on fire").length;
  const passed = tickets === 1 && exit === 0 && trace.outcome.status === 0;
  const facts = `tickets=${tickets} faults=${trace.counts.faults} exit=${exit} retape=${trace.outcome.status}`;
  return { passed, line: `seed ${seed}: ${passed ? "pass" : "FAIL"} ${facts}` };
}

const results = await Promise.all(SEEDS.split(",").map(Number).map(evaluate));
for (const { line } of results) console.log(line);
process.exitCode = results.every(({ passed }) => passed) ? 0 : 1;
