// Arguments: the era, how many extra requests to make first, then a URL or a server's command.
import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { StdioClientTransport } from "@modelcontextprotocol/client/stdio";

const [mode, shift, target, ...args] = process.argv.slice(2);
const client = new Client({ name: `client-${shift}`, version: "1" }, { versionNegotiation: { mode } });
await client.connect(
  target.startsWith("http")
    ? new StreamableHTTPClientTransport(new URL(target))
    : new StdioClientTransport({ command: target, args }),
);
for (let n = 0; n <= Number(shift); n++) await client.listTools(undefined, { cacheMode: "bypass" });
const items = ["marmalade", "tea", "bread"];
const ordered = Number(shift) ? items.toReversed() : items;
const results = await Promise.all(ordered.map((item) => client.callTool({ name: "stock", arguments: { item } })));
console.log(JSON.stringify(Object.fromEntries(ordered.map((item, n) => [item, results[n].structuredContent.count]))));
await client.close();
