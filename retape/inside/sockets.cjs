// Offers retape each TCP connection that would leave the run. Node loads this file because NODE_OPTIONS names it.
// sockets.py does the same for Python, and describes the offer and RETAPE_SOCKETS.
"use strict";

const LOCAL = ["127.0.0.1", "localhost", "::1", "0.0.0.0", "::", "::ffff:127.0.0.1"];
const INSTALLED = Symbol.for("retape.sockets");

if (process.env.RETAPE_SOCKETS && !globalThis[INSTALLED]) {
  globalThis[INSTALLED] = true;
  patchConnect(process.env.RETAPE_SOCKETS);
  if (process.env.RETAPE_CA) patchTrust(process.env.RETAPE_CA, process.env.RETAPE_SOCKETS);
  patchChildren();
}

function patchConnect(described) {
  const net = require("net");
  const [gateway, run, , ...upstreams] = described.split(",");
  const original = net.Socket.prototype.connect;

  // Resolves to a socket that is connected to retape, or to null if the agent is to connect by itself.
  function offer(target) {
    return new Promise((resolve, reject) => {
      const [, host, port] = gateway.match(/^\[?(.*?)\]?:(\d+)$/);
      const user = Buffer.from(`${run}:`).toString("base64");
      const connection = original.call(new net.Socket({ allowHalfOpen: true }), { host, port }).setNoDelay();
      const refuse = (reason) => reject(Object.assign(new Error(reason), { code: "ECONNREFUSED", syscall: "connect" }));
      const gone = () => refuse(`retape does not answer at ${gateway}. If its run has ended, unset RETAPE_SOCKETS`);
      let answer = Buffer.alloc(0);
      connection.on("error", gone).on("end", gone);
      connection.on("data", function read(chunk) {
        answer = Buffer.concat([answer, chunk]);
        const end = answer.indexOf("\r\n\r\n");
        if (end < 0) return;
        const [, status, reason] = answer.toString("latin1").match(/^\S+ (\d+) (.*)/) || [];
        if (status === "200") {
          connection.pause().off("data", read).unshift(answer.subarray(end + 4));
          return resolve(connection);
        }
        connection.destroy();
        return status === "421" ? resolve(null) : refuse(reason);
      });
      connection.write(`CONNECT ${target} HTTP/1.1\r\nX-Retape-Socket: 1\r\nProxy-Authorization: Basic ${user}\r\n\r\n`);
    });
  }

  // Node cannot swap the connection under a socket, so the socket connects to a port that leads to it.
  function portFor(connection, socket) {
    return new Promise((resolve, reject) => {
      const server = net.createServer({ allowHalfOpen: true, noDelay: true }, (near) => {
        server.close();
        near.unref().on("error", () => connection.destroy());
        connection.on("error", () => near.destroy());
        near.on("close", () => connection.destroySoon());
        near.pipe(connection).pipe(near);
      });
      connection.unref(); // only the agent's own socket may keep the process alive
      socket.once("close", () => server.listening && (server.close(), connection.destroy()));
      server.unref().on("error", reject);
      server.listen({ host: "127.0.0.1", port: 0, exclusive: true }, () => resolve(server.address().port));
    });
  }

  function isLocal(host, options) {
    if (host === require("os").hostname().toLowerCase()) return true;
    if (net.isIP(host)) return false;
    const lookUp = options.lookup || require("dns").lookup;
    return new Promise((resolve) =>
      lookUp(host, {}, (error, found) => resolve(!error && LOCAL.includes(found?.[0]?.address ?? found))),
    );
  }

  net.Socket.prototype.connect = function connect(...given) {
    const [options, listener] = Array.isArray(given[0]) ? given[0] : net._normalizeArgs(given);
    const host = String(options.host || "localhost").toLowerCase().replace(/\.$/, "");
    const port = Number(options.port);
    const target = host.includes(":") ? `[${host}]:${port}` : `${host}:${port}`;
    const upstream = upstreams.includes(target);
    if (options.path || !(port > 0 && port < 65536) || target === gateway || (!upstream && LOCAL.includes(host))) {
      return original.apply(this, given);
    }
    if (this.destroyed) this._undestroy(); // a socket may be connected again
    this.connecting = true; // so that what is written meanwhile waits
    if (listener) this.once("connect", listener);
    const divert = async () => {
      const connection = upstream || !(await isLocal(host, options)) ? await offer(target) : null;
      const through = connection && { host: "127.0.0.1", port: await portFor(connection, this) };
      if (this.destroyed) connection?.destroy();
      else original.call(this, through ? { ...options, ...through, localAddress: undefined, family: 4 } : options);
    };
    divert().catch((error) => this.destroy(error));
    return this;
  };
}

// Unlike NODE_EXTRA_CA_CERTS, this reaches a client with roots of its own, and costs nothing until TLS is used.
function patchTrust(file, described) {
  const [tls, fs] = [require("tls"), require("fs")];
  const isUpstream = (host) => described.includes(`,${host}:`) || described.includes(`,[${host}]:`);
  const original = tls.connect;
  let certificate;
  tls.connect = function connect(...given) {
    const options = given.find((each) => each && typeof each === "object") || {};
    const host = options.servername || options.host || given.find((each) => typeof each === "string") || "localhost";
    if (!isUpstream(String(host).toLowerCase())) return original.apply(this, given);
    try {
      // Node forgets the extra roots in a context that is given another.
      const files = [file, process.env.NODE_EXTRA_CA_CERTS].filter((each) => each && fs.existsSync(each));
      certificate = certificate || files.map((each) => fs.readFileSync(each, "latin1")).join("\n");
    } catch {
      return original.apply(this, given); // the handshake will fail, and the run with it
    }
    const secureContext = options.secureContext || tls.createSecureContext(options);
    secureContext.context.addCACert(certificate);
    const rest = given.filter((each) => each !== options);
    const listener = typeof rest[rest.length - 1] === "function" ? [rest.pop()] : [];
    return original.call(this, ...rest.filter(Boolean), { ...options, secureContext }, ...listener);
  };
  require("module").syncBuiltinESMExports();
}

// A child keeps the hooks whatever environment it is given, unless its RETAPE_SOCKETS is empty.
function patchChildren() {
  const { join, delimiter } = require("path");
  const children = require("child_process");
  const [folder, option] = [join(__dirname, "startup"), `--require=${JSON.stringify(__filename)}`];
  const { RETAPE_SOCKETS, RETAPE_CA } = process.env;
  const hooked = (env) => ({
    ...env,
    ...(!env.RETAPE_SOCKETS && { RETAPE_SOCKETS, ...(RETAPE_CA && { RETAPE_CA }) }),
    PYTHONPATH: [...new Set([folder, ...(env.PYTHONPATH ? env.PYTHONPATH.split(delimiter) : [])])].join(delimiter),
    NODE_OPTIONS: env.NODE_OPTIONS?.includes(__filename) ? env.NODE_OPTIONS : `${option} ${env.NODE_OPTIONS || ""}`,
  });
  const withHooks = (each) => (each?.env && each.env.RETAPE_SOCKETS !== "" ? { ...each, env: hooked(each.env) } : each);
  for (const name of ["spawnSync", "execSync", "execFileSync"]) {
    const original = children[name];
    children[name] = (...given) => original(...given.map(withHooks));
  }
  const spawn = children.ChildProcess.prototype.spawn; // every call that does not wait ends here
  children.ChildProcess.prototype.spawn = function (options) {
    const env = Object.fromEntries((options.envPairs || []).map((pair) => pair.split(/=(.*)/s, 2)));
    if (env.RETAPE_SOCKETS === "") return spawn.call(this, options);
    return spawn.call(this, { ...options, envPairs: Object.entries(hooked(env)).map((pair) => pair.join("=")) });
  };
  require("module").syncBuiltinESMExports();
}
