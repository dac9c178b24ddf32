// retape's provider for promptfoo: each test case runs the agent's command in a run of its own.
// It is JavaScript because promptfoo caches what a Python provider returns, and a cached pass would hide a miss.
import { spawn } from "node:child_process";
import { createHash } from "node:crypto";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join, resolve } from "node:path";

const DEFAULTS = { command: null, options: [], mode: null, seed: 0, cassettes: null, timeout: 300, retape: ["retape"] };
const FROM_PROMPTFOO = ["basePath", "env"];
const MOST_IN_A_VARIABLE = 30_000; // a longer prompt might not fit, so it is only on stdin
const turns = new Map(); // by cassette: the last case in line to write to it
const replaced = new Set(); // each eval's cassettes that one of its cases has recorded afresh

export default class RetapeProvider {
  constructor({ label, config = {} } = {}) {
    this.label = label;
    this.config = config;
  }

  id() {
    return this.label ?? "retape";
  }

  async callApi(prompt, context = {}, { abortSignal } = {}) {
    const config = { ...DEFAULTS, ...this.config };
    const complaint = complain(config);
    if (complaint) return { error: `retape: ${complaint}` };
    const folder = config.cassettes ?? join("cassettes", safe(this.label ?? "promptfoo"));
    const cassette = join(folder, `${nameOf(context.test?.vars ?? context.vars ?? {})}.yaml`);
    const seed = config.seed + (context.repeatIndex ?? 0);
    const modes = [config.mode ?? (process.env.RETAPE_MODE || "replay")].flat();
    const run = (modes) => runCase(config, { prompt, cassette, seed, modes, abortSignal });
    if (!modes.some((mode) => /(^|=)(record|auto)$/.test(mode))) return run(modes);

    // Prompts and repeats share a test's cassette. They take turns, and only the first replaces what it held.
    const file = resolve(config.basePath ?? "", cassette);
    const recording = `${context.evaluationId} ${file}`;
    const mine = (turns.get(file) ?? Promise.resolve()).then(async () => {
      const response = await run(replaced.has(recording) ? modes.map((mode) => mode.replace(/record$/, "auto")) : modes);
      if (!response.error) replaced.add(recording);
      return response;
    });
    turns.set(file, mine.catch(() => {}));
    return mine;
  }
}

function complain(config) {
  const unknown = Object.keys(config).find((key) => !(key in DEFAULTS) && !FROM_PROMPTFOO.includes(key));
  if (unknown) return `the provider's config has no key \`${unknown}\`. It takes ${Object.keys(DEFAULTS).join(", ")}.`;
  for (const [key, example] of [["command", "python, agent.py"], ["options", "--faults, flaky"], ["retape", "retape"]]) {
    const isList = Array.isArray(config[key]) && (config[key].length || key === "options");
    if (!isList) return `\`${key}\` in the provider's config must be a list, such as [${example}]`;
  }
  const own = config.options.find((option) => /^(-c|--(cassette|seed|mode|trace)(=|$))/.test(option));
  if (own) return `the provider sets ${own} itself. Use \`cassettes\`, \`seed\` or \`mode\` in its config.`;
  if (!Number.isInteger(config.seed)) return "`seed` in the provider's config must be a whole number";
  if (!(config.timeout > 0)) return "`timeout` in the provider's config must be a number of seconds";
}

const safe = (text) => text.toLowerCase().replace(/[^\p{L}\p{N}]+/gu, "-").slice(0, 40).replace(/^-|-$/g, "") || "case";

// A test is known by its variables, so an edited prompt meets the old recording, and the miss shows the difference.
function nameOf(vars) {
  const own = Object.keys(vars).filter((name) => !name.startsWith("_")).sort();
  const hash = createHash("sha256").update(JSON.stringify(own.map((name) => [name, vars[name]])));
  // Only the variables' names show. A value may be a secret or personal data, and nothing scrubs a file's name.
  return `${safe(own.join(" "))}-${hash.digest("hex").slice(0, 8)}`;
}

// A Chat stream with no usage has only its null counts to say so.
const isUncounted = ({ llm, uncounted, status, source }) =>
  uncounted || (status === 200 && source !== "fault" && llm?.dialect === "openai-chat" && llm.streamed && llm.input_tokens === null);

async function runCase(config, { prompt, cassette, seed, modes, abortSignal }) {
  const scratch = await mkdtemp(join(tmpdir(), "retape-"));
  try {
    const file = join(scratch, "trace.json");
    const own = ["--cassette", cassette, "--seed", seed, "--trace", file, ...modes.flatMap((mode) => ["--mode", mode])];
    const words = [...config.retape, "replay", ...own, ...config.options, "--", ...config.command].map(String);
    const { status, output, errors, stopped } = await execute(words, prompt, config, abortSignal);
    const trace = await readFile(file, "utf8").then(JSON.parse).catch(() => null);
    if (!trace) return { error: stopped ?? (errors || `retape ended with status ${status}, and left no trace`) };

    const { counts, findings, outcome, steps } = trace;
    const misses = steps.flatMap(({ source, upstream, refusal }, step) =>
      ["missed", "blocked"].includes(source) ? [{ step, upstream, message: refusal }] : [],
    );
    const metadata = { retape: { seed, cassette, status: outcome.status, summary: outcome.summary, counts, misses, findings } };
    if (stopped) return { error: stopped, metadata };
    if (outcome.status || misses.length) return { error: `retape: ${outcome.summary.join("\n")}`, metadata };
    if (status !== 0) return { error: `the agent ended with status ${status}:\n${errors}`, metadata };
    if (steps.some(isUncounted)) return { output, metadata }; // a sum would be too low
    const total = (side) => steps.reduce((sum, step) => sum + (step.llm?.[side] ?? 0), 0);
    const [asked, said] = [total("input_tokens"), total("output_tokens")];
    return { output, metadata, tokenUsage: { prompt: asked, completion: said, total: asked + said } };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

function execute([program, ...words], prompt, config, signal) {
  return new Promise((done) => {
    const env = { ...process.env, ...config.env, RETAPE_INPUT: prompt.length < MOST_IN_A_VARIABLE ? prompt : undefined };
    const child = spawn(program, words, { cwd: config.basePath || undefined, env, signal });
    let output = "";
    let errors = "";
    let stopped;
    const timer = setTimeout(() => {
      stopped = `retape: the agent gave no answer in ${config.timeout} s. Raise \`timeout\` if it needs longer.`;
      child.kill();
    }, config.timeout * 1000);
    child.stdout.setEncoding("utf8").on("data", (text) => (output += text));
    child.stderr.setEncoding("utf8").on("data", (text) => (errors = (errors + text).slice(-4000)));
    child.stdin.on("error", () => {}).end(prompt); // an agent need not read it
    child.on("error", (error) => {
      const missing = `there is no program \`${program}\`. Put it on the PATH, or name it as \`retape\` in the config.`;
      stopped = `retape: ${error.code === "ENOENT" ? missing : error.message}`;
    });
    child.on("close", (status) => {
      clearTimeout(timer);
      done({ status, output: output.trim(), errors: errors.trim(), stopped });
    });
  });
}
