// DSH's plugin. It has no rules: it tells the bridge what happens, and injects what comes back.

import { Bridge, textOf } from "../client.mjs";

export const name = "pactive";
export const inject = ["agents", "sessions", "tools", "commands"];

const STOPS = { completed: "completed", aborted: "aborted", "max-tokens": "cut-off" };
const REFUSALS = ["rejected", "unavailable"];
const BACKGROUND_REPORTS = ["subagent-settled", "tool-jobs"];

export async function apply(ctx) {
  // One process holds many sessions, and DSH names the right one to each shell command.
  process.env.PACTIVE_SESSION_ID = "$DSH_SESSION_ID";
  const bridge = new Bridge({ name: "dsh", notice: (text) => process.stderr.write(`${text}\n`) });
  ctx.effect(() => () => bridge.stop());
  const tools = await bridge.start();

  const sessions = new Map();
  const on = (event, listener) => ctx.on(event, bridge.guard(listener));
  const open = (agent) => {
    if (agent.session.header.origin === "subagent" || ctx.get("headlessStartup")) return;
    sessions.set(agent.id, new Session(ctx, bridge, agent));
    bridge.open(sessions.get(agent.id));
  };

  if (process.env.PACTIVE_RUN_ID) addToHeadlessEvents(ctx, bridge, on);
  onUsage(ctx, bridge, ({ sessionId }, usage) => {
    const agent = ctx.agents.get(sessionId);
    if (agent) sessions.get(rootOf(ctx, agent).id)?.used(usage);
  });
  cutRetriesShort(ctx, bridge, (agent) => {
    return process.env.PACTIVE_RUN_ID || sessions.get(rootOf(ctx, agent).id)?.inOurTurn;
  });
  on("agent/created", ({ agent }) => open(agent));
  on("agent/disposed", ({ agent }) => sessions.delete(agent.id) && bridge.close(agent.id));
  on("agent/status", () => bridge.senseAll());
  on("agent/inbox/claimed", ({ agent, message, turn }) => {
    sessions.get(agent.id)?.claimed(message, turn);
  });
  on("agent/inbox/discarded", ({ agent, message }) => sessions.get(agent.id)?.discarded(message));
  on("subagent/start", ({ id, local }) => {
    if (local) sessions.get(rootOf(ctx, ctx.agents.get(id)).id)?.subagents.add(id);
  });
  on("subagent/end", ({ id }) => {
    for (const session of sessions.values()) session.subagents.delete(id);
    bridge.senseAll();
  });
  on("session/event", (session, event) => sessions.get(session.header.id)?.event(event));
  // After a live reload of the profile, sessions are open already.
  bridge.guard(() => ctx.agents.list().forEach(open))();

  for (const { name, description, parameters } of tools) {
    ctx.tools.register({
      name,
      description,
      parameters,
      output: { schema: { type: "string" }, render: (_, text) => [{ type: "text", text }] },
      async execute(args, { agent }) {
        const session = agent && rootOf(ctx, agent).id;
        const reply = await bridge.request({ type: "tool", session, name, arguments: args });
        if (reply.isError) throw new Error(reply.text);
        return reply.text;
      },
    });
  }

  ctx.commands.register({
    name: "pactive",
    description: "pactive: status | tasks",
    input: { hint: "status | tasks" },
    async handler({ agent, rawInput }) {
      const reply = await bridge.request({ type: "command", session: agent.id, text: rawInput });
      return { kind: reply.isError ? "error" : "success", text: reply.text };
    },
  });
}

/** Calls `listener` for each request to a model: sub-agents', compaction's and retries too. */
function onUsage(ctx, bridge, listener) {
  const tell = bridge.guard(listener);
  async function* watch(request, next) {
    for await (const chunk of next()) {
      if (chunk.type === "usage") tell(request, chunk.usage);
      yield chunk;
    }
  }
  ctx.on("llm/stream", watch, { global: true });
}

/** Lets the bridge decide whether DSH may retry a failed request in a turn of pactive's. */
function cutRetriesShort(ctx, bridge, isOurs) {
  const failures = new WeakMap();
  const decide = async ({ agent, turn, step, failure }, next) => {
    if (!isOurs(agent)) return next();
    const last = failures.get(agent);
    const attempts = last?.turn === turn && last.step === step ? last.attempts + 1 : 1;
    failures.set(agent, { turn, step, attempts });
    return (await bridge.givesUp(failure, attempts)) ? undefined : next();
  };
  ctx.on("agent/request-error", decide, { prepend: true });
}

/** Prints what `--json` leaves out, as more lines among its events. */
function addToHeadlessEvents(ctx, bridge, on) {
  const print = (type, fields) => {
    if (!ctx.get("headlessStartup")?.json) return;
    process.stdout.write(`${JSON.stringify({ type: `pactive/${type}`, ...fields })}\n`);
  };
  const asked = new Map();
  onUsage(ctx, bridge, ({ model }, usage) => print("usage", { model, usage }));
  on("session/event", ({ header }, { type, data }) => {
    if (type === "request/header" && header.origin !== "subagent") {
      print("model", { model: data.header.config.model });
    } else if (type === "approval/asked") {
      asked.set(data.id, data.toolName);
    } else if (type === "approval/decided" && REFUSALS.includes(data.outcome)) {
      print("denied", { tool: asked.get(data.id) });
    } else if (type === "turn/end" && header.origin !== "subagent") {
      print("jobs", { jobs: runningJobs(ctx, header.id).map((job) => job.label) });
    }
  });
}

function runningJobs(ctx, sessionId) {
  return (ctx.get("jobs")?.list(sessionId) ?? []).filter((job) => job.status === "running");
}

/** A sub-agent works for the session that started it. */
function rootOf(ctx, agent) {
  const { origin, parentSession } = agent.session.header;
  const parent = origin === "subagent" && ctx.agents.get(parentSession);
  return parent ? rootOf(ctx, parent) : agent;
}

class Session {
  /** The ids of those that have yet to report. */
  subagents = new Set();
  #ctx;
  #bridge;
  #agent;
  #compacting = false;
  #sent;
  #ours;

  constructor(ctx, bridge, agent) {
    [this.#ctx, this.#bridge, this.#agent, this.id] = [ctx, bridge, agent, agent.id];
    this.cwd = agent.session.header.cwd ?? process.cwd();
    // A crash can strand a prompt whose run has closed since. It has to go at once, since the
    // message that revives a session starts its next turn in this same tick of the event loop.
    const stranded = agent.inbox.nextTurn.filter((message) => message.source.kind === "pactive");
    for (const message of stranded) agent.inbox.remove(message.id);
  }

  get inOurTurn() {
    return this.#ours !== undefined;
  }

  /** DSH stays `running` through an approval or a question, but is `idle` while it compacts. */
  sense() {
    const running = this.#ctx.agents.list().filter((each) => each.status !== "idle");
    const working = running.some((each) => rootOf(this.#ctx, each) === this.#agent);
    // DSH's own notes, such as that plan mode is on, wait in the inbox for whatever turn is next.
    const { nextTurn, nextStep } = this.#agent.inbox;
    const typed = nextStep.some((message) => message.source.kind === "user");
    // A sub-agent's report comes a moment after its last turn, and would join a turn of ours.
    const busy = working || this.#awaitsSubagent() || this.#compacting;
    return { busy, inputPending: nextTurn.length > 0 || typed };
  }

  inject(run, text) {
    this.#sent = run;
    this.#agent.followup(messageOf(run, text));
  }

  abort(run) {
    if (this.#ours?.run !== run) {
      this.#agent.inbox.remove(run);
      return;
    }
    if (this.#ours.waits) {
      this.#settle("aborted");
      return;
    }
    this.#agent.cancel({ kind: "user" }, { keepInbox: true });
    if (!this.sense().inputPending) return;
    // What the person queued would be stranded. After a cancel only a new message wakes DSH, and
    // it does so even if it is withdrawn.
    const waker = messageOf(`${run}-waker`, "[pactive]");
    this.#agent.followup(waker);
    this.#agent.inbox.remove(waker.id);
  }

  claimed(message, turn) {
    if (message.source.kind === "pactive") {
      const earlierJobs = runningJobs(this.#ctx, this.id).map((job) => job.id);
      this.#ours = { run: message.id, turn, earlierJobs, hasWorked: false };
      this.#send("delivered", { run: message.id });
    } else if (message.source.kind === "user") {
      this.#ours = undefined;
      this.#send("prompted");
    } else if (this.#ours?.waits && message.source.kind === "schedule") {
      this.#ours = undefined;
      this.#send("prompted", { byPerson: false });
    } else if (this.#ours?.waits) {
      this.#ours = { ...this.#ours, turn, waits: false };
    }
  }

  used(usage) {
    if (this.#ours) this.#send("used", { usage: usageOf(usage) });
  }

  discarded(message) {
    if (message.id === this.#sent && !this.#ours) this.#send("refused", { run: message.id });
  }

  event({ type, data }) {
    const ours = this.#ours && this.#ours.turn === data.turn;
    if (type === "compaction/start" || type === "compaction/end") {
      this.#compacting = type === "compaction/start";
      this.#bridge.sense(this);
    } else if (type === "assistant/message" && ours) {
      this.#ours.hasWorked = true;
      this.#send("replied", { text: textOf(data.message.content) });
    } else if (type === "turn/end") {
      const { kind, error } = data.reason;
      const detail = ours && kind !== "completed" ? (error?.message ?? kind) : undefined;
      if (ours && error) this.#send("failed", { error, hasWorked: this.#ours.hasWorked });
      // Background work wakes the agent when it ends, and the final answer comes then.
      if (ours && kind === "completed" && this.#hasBackgroundWork()) this.#ours.waits = true;
      else this.#settle(STOPS[kind] ?? "error", detail);
    }
  }

  #settle(stop, detail) {
    this.#ours = undefined;
    this.#send("settled", { stop, detail });
  }

  #hasBackgroundWork() {
    const { nextTurn, nextStep } = this.#agent.inbox;
    const isReport = (message) => BACKGROUND_REPORTS.includes(message.source.kind);
    const isOurs = (job) => !this.#ours.earlierJobs.includes(job.id);
    return (
      this.#awaitsSubagent() ||
      runningJobs(this.#ctx, this.id).some(isOurs) ||
      [...nextTurn, ...nextStep].some(isReport)
    );
  }

  /** One that was stopped with messages waiting does not report. */
  #awaitsSubagent() {
    const reports = (agent) => agent?.status === "running" || !agent?.inbox.hasPending;
    return [...this.subagents].some((id) => reports(this.#ctx.agents.get(id)));
  }

  #send(type, fields) {
    this.#bridge.send({ type, session: this.id, ...fields });
  }
}

function messageOf(id, text) {
  return { id, role: "user", content: [{ type: "text", text }], source: { kind: "pactive" } };
}

function usageOf(usage) {
  const { inputTokens, outputTokens, totalTokens } = usage;
  const cached = (usage.cacheReadTokens ?? 0) + (usage.cacheWriteTokens ?? 0);
  return { inputTokens: inputTokens + cached, outputTokens, totalTokens };
}
