// What every JavaScript plugin shares: the `pactive bridge` child and its JSON lines.
// Nothing here may throw or reject into the host, since that would end it.

import { spawn } from "node:child_process";
import { readFileSync } from "node:fs";

const PROTOCOL = "pactive-bridge/1";
const REPLY_WAIT_MS = 30_000;
const HELLO_WAIT_MS = 10_000;
const EXIT_WAIT_MS = 2_000;
const RESTART_WAIT_MS = 5_000;
const SENSE_MS = 250;
const WAIT_STEP_MS = 250;
const PASSED_ON =
  /^(PATH|HOME|TZ|TMPDIR|LANG|LC_\w+|XDG_\w+_HOME|PACTIVE_(STATE_DIR|ASSISTANT|RUN_ID|PANE|ANCESTORS))$/;
const WITH_TEXT = new Set(["replied", "failed", "settled", "tool", "command"]);
const TO_SHOW = ["notice", "footer", "bell", "fold"];
const INHERITED = Symbol.for("pactive.inheritedSession");

/**
 * Makes the commands that the host runs an agent's. What the host itself inherited decides the
 * rights of `/pactive`, and is kept on the process, since a reload may load this file anew.
 */
export function markAsAgent(sessionId) {
  const root = process.env.PACTIVE_STATE_DIR || "default";
  if (globalThis[INHERITED] === undefined) keepAncestor(root);
  globalThis[INHERITED] ??= process.env.PACTIVE_SESSION_ID ?? "";
  process.env.PACTIVE_SESSION_ID = sessionId;
  // A relative path would name another folder once the agent has moved.
  process.env.PACTIVE_AGENT_STATE_DIR = root === "default" || root.startsWith("/") ? root : "";
}

/** If an agent on another root started the host, keeps its variables, as `ancestors_for` does. */
function keepAncestor(root) {
  const { env } = process;
  const roots = ["PACTIVE_AGENT_STATE_DIR", "PACTIVE_PARENT_STATE_DIR"];
  const ids = ["PACTIVE_RUN_ID", "PACTIVE_SESSION_ID"];
  const isElsewhere = roots.some((name) => env[name] && env[name] !== root);
  if (!isElsewhere || !ids.some((name) => env[name])) return;
  const names = [...roots, ...ids, "PACTIVE_ASSISTANT"];
  const agent = JSON.stringify(Object.fromEntries(names.map((name) => [name, env[name]])));
  const others = env.PACTIVE_ANCESTORS?.slice(1, -1);
  env.PACTIVE_ANCESTORS = `[${others ? `${agent},${others}` : agent}]`;
}

/** The bridge's command: from the launcher's variable, or from an install's file beside this. */
function bridgeCommand() {
  const text = process.env.PACTIVE_BRIDGE ?? readFileSync(new URL("bridge.json", import.meta.url));
  return JSON.parse(text);
}

/** The bridge's environment. It finds a database's password in libpq's passfile. */
export function bridgeVariables() {
  const passedOn = Object.entries(process.env).filter(([name]) => PASSED_ON.test(name));
  const inherited = globalThis[INHERITED] ?? process.env.PACTIVE_SESSION_ID;
  const url = process.env.PACTIVE_DATABASE_URL;
  return {
    ...Object.fromEntries(passedOn),
    PACTIVE_SESSION_ID: inherited || undefined,
    PACTIVE_DATABASE_URL: url && withoutPassword(url),
  };
}

/** Takes the passwords out of a URL, or out of libpq's `key=value` pairs. */
function withoutPassword(text) {
  if (!/^postgres(ql)?:\/\//.test(text)) {
    return text.replace(/\w*password\s*=\s*('(\\.|[^'\\])*'|(\\.|\S)*)\s*/g, "");
  }
  const url = text.replace(/^([^/]*\/\/[^:@/]*):[^/]*@/, "$1@");
  return url.replace(/(?<=[?&])\w*password=[^&]*&?/g, "").replace(/[?&]$/, "");
}

export function textOf(content) {
  const parts = Array.isArray(content) ? content.filter((part) => part.type === "text") : [];
  return parts.map((part) => part.text).join("\n");
}

/**
 * `host` has `name` and `notice(text)`. A session given to `open` has `id`, `cwd`,
 * `sense()` -> {busy, inputPending}, `inject(delivery)` and `abort(run)`. It may have a `display`,
 * with a method for each type of message in TO_SHOW that the host can show.
 */
export class Bridge {
  /** What may follow `/pactive`, each with `name`, `arguments` and `help`. Set by `start`. */
  commands = [];
  #host;
  #child;
  #timer;
  #toldEnvironment;
  #isDeferred = false;
  #stopped = false;
  #lastId = 0;
  #requests = new Map();
  #sessions = new Map();
  #states = new Map();
  #closing = new Set();

  constructor(host) {
    this.#host = host;
  }

  /**
   * Resolves to the model's tools, which are none if the bridge did not answer. Given their JSON,
   * it starts the bridge only at the first request, which most headless runs never make.
   */
  async start(knownTools) {
    this.#isDeferred = Boolean(knownTools);
    if (knownTools) return JSON.parse(knownTools);
    this.#timer = setInterval(this.guard(() => this.senseAll()), SENSE_MS).unref();
    const hello = await this.#connect();
    if (!hello.tools) this.guard(() => this.#host.notice(`${hello.text} Run: pactive doctor`))();
    this.commands = hello.commands ?? [];
    return hello.tools ?? [];
  }

  async stop() {
    await Promise.all([...this.#sessions.keys(), ...this.#closing].map((id) => this.close(id)));
    this.#stopped = true;
    clearInterval(this.#timer);
    const child = this.#child;
    if (!child) return;
    child.stdin.end();
    return new Promise((resolve) => {
      const lingering = setTimeout(() => resolve(child.kill("SIGKILL")), EXIT_WAIT_MS);
      child.once("close", () => resolve(clearTimeout(lingering)));
    });
  }

  open(session) {
    this.#finishClosing(session.id);
    this.#sessions.set(session.id, session);
    this.#states.delete(session.id);
    const shows = TO_SHOW.filter((type) => session.display?.[type]);
    this.send({ type: "open", session: session.id, cwd: session.cwd, shows });
    this.sense(session);
  }

  /**
   * A prompt may be on its way here, and would end as unknown unless it is refused before the
   * close. The bridge answers in order, so after any reply no more can come.
   */
  async close(id) {
    this.#states.delete(id);
    if (this.#sessions.delete(id)) this.#closing.add(id);
    if (!this.#closing.has(id)) return;
    this.send({ type: "state", session: id, busy: true });
    await this.request({ type: "command", session: id, text: "help" }, EXIT_WAIT_MS);
    this.#finishClosing(id);
  }

  sense(session) {
    const state = session.sense();
    const key = JSON.stringify(state);
    if (this.#sessions.has(session.id) && this.#states.get(session.id) !== key) {
      this.#states.set(session.id, key);
      this.send({ type: "state", session: session.id, ...state });
    }
    return state;
  }

  senseAll() {
    for (const session of this.#sessions.values()) this.sense(session);
  }

  send(message) {
    if (WITH_TEXT.has(message.type)) this.#tellEnvironment();
    const wellFormed = (_, value) => (typeof value === "string" ? value.toWellFormed() : value);
    const stdin = this.#child?.stdin;
    if (stdin?.writable) stdin.write(`${JSON.stringify(message, wellFormed)}\n`);
  }

  /** Resolves to the reply. It never rejects. */
  request(message, waitMs = REPLY_WAIT_MS) {
    if (this.#isDeferred && !this.#stopped) void this.start();
    if (!this.#child) return Promise.resolve(failure("the bridge is not running."));
    return new Promise((resolve) => {
      const id = ++this.#lastId;
      // In steps, so that the time in which the host is too busy to read a reply does not count.
      const timer = setInterval(() => {
        if ((waitMs -= WAIT_STEP_MS) <= 0) finish(failure("the bridge did not answer."));
      }, WAIT_STEP_MS);
      const finish = (reply) => {
        clearInterval(timer);
        this.#requests.delete(id);
        resolve(reply);
      };
      this.#requests.set(id, finish);
      this.send({ ...message, id });
    });
  }

  /** Resolves to whether the host should stop retrying a request that has failed so many times. */
  async givesUp(error, attempts) {
    return (await this.request({ type: "retry", error, attempts })).giveUp === true;
  }

  /** The callback, made safe for a host to call. */
  guard(callback) {
    return (...args) => {
      try {
        if (!this.#stopped) callback(...args);
      } catch {
        // A run whose event is lost here ends as unknown.
      }
    };
  }

  /** Sends the host's variables if they have changed, so that the bridge masks their secrets. */
  #tellEnvironment() {
    const now = JSON.stringify(process.env);
    if (now !== this.#toldEnvironment) this.send({ type: "environment", variables: process.env });
    this.#toldEnvironment = now;
  }

  #finishClosing(id) {
    if (this.#closing.delete(id)) this.send({ type: "close", session: id });
  }

  async #connect() {
    try {
      const [program, ...args] = bridgeCommand();
      const options = { env: bridgeVariables(), stdio: ["pipe", "pipe", "ignore"] };
      // Detached, so that it learns how the session ends when the terminal is closed.
      this.#listen(spawn(program, args, { ...options, detached: true }));
    } catch (error) {
      return failure(`the bridge cannot start: ${error.message}.`);
    }
    const greeting = { type: "hello", protocol: PROTOCOL, host: this.#host.name, compact: true };
    const hello = this.request(greeting, HELLO_WAIT_MS);
    this.guard(() => [...this.#sessions.values()].forEach((session) => this.open(session)))();
    return hello;
  }

  #listen(child) {
    this.#child = child;
    this.#toldEnvironment = undefined;
    let unfinished = "";
    let greeted = false;
    child.on("error", () => {});
    child.stdin.on("error", () => {});
    child.stdout.on("error", () => {});
    child.stdout.setEncoding("utf8").on("data", (chunk) => {
      const lines = (unfinished + chunk).split("\n");
      unfinished = lines.pop();
      greeted = true;
      for (const line of lines) this.guard(() => this.#receive(JSON.parse(line)))();
    });
    child.on("close", () => {
      this.#child = undefined;
      for (const finish of [...this.#requests.values()]) finish(failure("the bridge has ended."));
      if (greeted) setTimeout(this.guard(() => this.#connect()), RESTART_WAIT_MS).unref();
    });
  }

  #receive(message) {
    const session = this.#sessions.get(message.session);
    if (message.type === "deliver") this.#deliver(session, message);
    else if (message.type === "stop") session?.abort(message.run);
    else if (session && TO_SHOW.includes(message.type)) session.display[message.type](message);
    else if (message.type === "notice") this.#host.notice(message.text);
    else this.#requests.get(message.id)?.(message);
  }

  /** Injects a prompt if the session is free. Both happen in one tick, so nothing comes between. */
  #deliver(session, delivery) {
    const { session: id, run } = delivery;
    const state = session ? this.sense(session) : { busy: true };
    if (state.busy || state.inputPending) {
      const reason = state.busy ? "busy" : "input-pending";
      this.send({ type: "refused", session: id, run, reason });
      return;
    }
    this.send({ type: "sent", session: id, run });
    try {
      session.inject(delivery);
    } catch (error) {
      this.send({ type: "settled", session: id, stop: "error", detail: String(error) });
    }
  }
}

function failure(text) {
  return { text: `[pactive] ${text}`, isError: true };
}
