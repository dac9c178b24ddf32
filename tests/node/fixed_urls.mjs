// Asks for each URL with each of Node's own clients, and swallows every error. It needs no npm package.
import { execFileSync } from "node:child_process";
import http from "node:http";
import https from "node:https";

const clients = {
  fetch: async (url) => (await fetch(url, { method: "POST", body: "tea" })).text(),
  module: (url) =>
    new Promise((resolve, reject) => {
      const read = async (response) => resolve(Buffer.concat(await response.toArray()).toString());
      (url.startsWith("https") ? https : http).get(url, read).on("error", reject);
    }),
  child: async (url) => {
    const code = `fetch("${url}").then((response) => response.text()).then(console.log, () => console.log("failed"))`;
    return execFileSync(process.execPath, ["-e", code], { env: { NODE_OPTIONS: "" } }).toString().trim();
  },
};

const own = http.createServer((_, response) => response.end("my own server")).listen(0, "127.0.0.1");
await new Promise((resolve) => own.on("listening", resolve));
console.log(await clients.fetch(`http://localhost:${own.address().port}/`));
own.close();

for (const url of process.argv.slice(2)) {
  for (const [name, ask] of Object.entries(clients)) {
    console.log(await ask(`${url}/${name}`).catch(() => "failed"));
  }
}
