// DSH's plugin. It has no rules: it tells the bridge what happens, and injects what comes back.

import { Bridge, markAsAgent } from "../client.mjs";
import { rootOf, runningJobs, Session } from "./session.mjs";

export const name = "pactive";
export const inject = ["agents", "sessions", "tools", "commands", "systemPrompt"];

const REFUSALS = ["rejected", "unavailable"];
const WHEN_TO_USE =
  "For reminders and later or repeated checks, prefer pactive_schedule to schedule_create: " +
  "it waits until the user is free, keeps to their budget, and records each answer.";

export async function apply(ctx) {
  // One process holds many sessions, and DSH names the right one to each shell command.
  markAsAgent("$DSH_SESSION_ID");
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

  registerTools(ctx, bridge, tools);
  ctx.commands.register({
    name: "pactive",
    description: "Reminders and scheduled tasks",
    input: { hint: bridge.commands.map(({ name }) => name).join(" | ") || "status" },
    // Only DSH's front end runs commands. A message that looks like one goes to the model as text.
    async handler({ agent, rawInput: text }) {
      const session = rootOf(ctx, agent).id;
      const reply = await bridge.request({ type: "command", session, text, byPerson: true });
      return { kind: reply.isError ? "error" : "success", text: reply.text };
    },
  });
}

function registerTools(ctx, bridge, tools) {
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
  // DSH's own way to hide a tool, `restrict`, would also refuse calls to it.
  const hidden = new Set(tools.filter((tool) => tool.hidden).map((tool) => tool.name));
  ctx.on("system-prompt/assemble", async (_assembly, _context, next) => {
    const assembly = await next();
    return { ...assembly, tools: assembly.tools.filter((tool) => !hidden.has(tool.name)) };
  });
  const hasBoth = (scope) => {
    return ["pactive_schedule", "schedule_create"].every((tool) => ctx.tools.get(tool, scope));
  };
  ctx.systemPrompt.section({
    name: "tool:pactive",
    order: ctx.systemPrompt.getSectionOrder("TOOLS_SDK"),
    text: ({ scope }) => (hasBoth(scope) ? WHEN_TO_USE : ""),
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
