// A real PostgreSQL and a real PgBouncer, each started in a scratch folder on a free port of loopback.
import assert from "node:assert/strict";
import { spawn } from "node:child_process";
import { once } from "node:events";
import { chownSync, existsSync, readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:net";
import { delimiter, join } from "node:path";
import { installDebianPackages } from "./debian.mjs";
import { finished } from "./processes.mjs";
import { scratchFolder } from "./scratch.mjs";

export const PASSWORD = "s3cr:et/w@rd";
const NOBODY = 65534;
const DEBIAN_VERSIONS = "/usr/lib/postgresql";

function find(name) {
  const versions = existsSync(DEBIAN_VERSIONS) ? readdirSync(DEBIAN_VERSIONS).sort((a, b) => b - a) : [];
  const folders = [
    ...versions.map((version) => join(DEBIAN_VERSIONS, version, "bin")),
    ...process.env.PATH.split(delimiter),
    "/usr/sbin",
  ];
  return folders.map((folder) => join(folder, name)).find(existsSync);
}

/** Installs what is missing, and fails if that does not work. */
export function ensurePostgres() {
  const missing = () =>
    Object.entries({ initdb: "postgresql", pgbouncer: "pgbouncer" })
      .filter(([program]) => !find(program))
      .map(([, name]) => name);
  if (missing().length > 0) installDebianPackages(missing());
  assert.deepEqual(missing(), [], "These could not be installed. Put their programs on PATH");
}

const isRoot = process.getuid() === 0;
/** In a user namespace of its own, root has no other user to become. */
const isOnlyUser =
  isRoot && existsSync("/proc/self/uid_map") && /\s1$/.test(readFileSync("/proc/self/uid_map", "utf8").trim());

/** Neither server runs as root. */
function launch(name, args, cwd) {
  const options = { cwd, env: { PATH: process.env.PATH, PGPASSWORD: PASSWORD }, stdio: ["ignore", "pipe", "pipe"] };
  if (isOnlyUser) return spawn("unshare", [`--map-user=${NOBODY}`, find(name), ...args], options);
  return spawn(find(name), args, isRoot ? { ...options, uid: NOBODY, gid: NOBODY } : options);
}

async function succeed(child) {
  const { status, stdout, stderr } = await finished(child);
  assert.equal(status, 0, stderr);
  return stdout.trim();
}

function folderWith(files) {
  const folder = scratchFolder();
  for (const [name, text] of Object.entries(files)) writeFileSync(join(folder, name), text, { mode: 0o600 });
  if (isRoot && !isOnlyUser)
    for (const name of ["", ...Object.keys(files)]) chownSync(join(folder, name), NOBODY, NOBODY);
  return folder;
}

export async function freePort() {
  const probe = createServer().listen(0, "127.0.0.1");
  await once(probe, "listening");
  const { port } = probe.address();
  await once(probe.close(), "close");
  return port;
}

/** Resolves once its log has `ready`. */
async function serve(name, args, folder, ready) {
  const child = launch(name, args, folder);
  const [exited, end] = [once(child, "exit"), () => child.kill("SIGQUIT")];
  process.once("exit", end);
  let log = "";
  await new Promise((resolve, reject) => {
    child.stderr.on("data", (chunk) => ready.test((log = log.slice(-2000) + chunk)) && resolve());
    exited.then(() => reject(new Error(log)));
  });
  return { pid: child.pid, stop: (signal) => (process.off("exit", end), child.kill(signal), exited) };
}

export const urlAt = (port, host = "127.0.0.1") =>
  `postgres://app:${encodeURIComponent(PASSWORD)}@${host}:${port}/postgres`;

/** `files` are put beside its data, and `settings` may name them as `../NAME`. */
export async function startPostgres({ settings = {}, files = {} } = {}) {
  const [folder, port] = [folderWith({ password: PASSWORD, ...files }), await freePort()];
  await succeed(
    launch(
      "initdb",
      ["data", "-U", "app", "--pwfile=password", "-A", "scram-sha-256", "-E", "UTF8", "--no-sync"],
      folder,
    ),
  );
  const all = { port, listen_addresses: "127.0.0.1", unix_socket_directories: folder, fsync: "off", ...settings };
  const args = ["-D", "data", ...Object.entries(all).map(([name, value]) => `--${name}=${value}`)];
  const start = () => serve("postgres", args, folder, /ready to accept connections/);
  let [running, stores] = [await start(), 0];
  return {
    port,
    folder,
    url: urlAt(port),
    pid: () => running.pid,
    /** The URL of a store that does not exist yet. */
    newStore: (through = port) => `${urlAt(through)}?schema=store${++stores}`,
    query: (sql) => succeed(launch("psql", ["-h", folder, "-p", port, "-U", "app", "-Atc", sql, "postgres"], folder)),
    stop: () => running.stop("SIGQUIT"),
    /** SIGINT is an orderly shutdown, and SIGQUIT a crash. */
    async restart(signal) {
      await running.stop(signal);
      running = await start();
    },
  };
}

/** In transaction mode, with so few connections that its clients must share them. */
export async function startPgBouncer(server) {
  const port = await freePort();
  const folder = folderWith({
    users: `"app" "${PASSWORD}"\n`,
    "pgbouncer.ini": `[databases]\n* = host=127.0.0.1 port=${server.port}
[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = ${port}\nunix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users
pool_mode = transaction\ndefault_pool_size = 3\nserver_round_robin = 1\n`,
  });
  const running = await serve("pgbouncer", ["pgbouncer.ini"], folder, /process up/);
  return { port, stop: () => running.stop("SIGKILL") };
}
