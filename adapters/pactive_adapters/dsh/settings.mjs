// Applies a headless run's access, model and conversation, for which DSH has no arguments.
// It wraps DSH's services, so no setting outranks it and no mode is saved in the conversation.

import { randomUUID } from "node:crypto";
import { realpathSync } from "node:fs";

export const name = "pactive-settings";
export const inject = [
  "agentDefaultModel",
  "llm",
  "sandbox",
  "sandboxPolicy",
  "sessionPersistence",
  "systemPrompt",
  "tools",
];

/** Each sandbox program's arguments for more folders. */
const GRANTS = {
  bwrap: ({ reads, writes }) => [
    ...reads.flatMap((folder) => ["--ro-bind", folder, folder]),
    ...writes.flatMap((folder) => ["--bind", folder, folder]),
  ],
  "landlock-run": ({ writes }) => writes.flatMap((folder) => ["--rw", folder]),
};

export async function apply(ctx) {
  const settings = JSON.parse(process.env.PACTIVE_DSH_SETTINGS);
  const { sandbox, tools, onlyTools, git, model, conversation } = settings;
  if (onlyTools) withholdAllBut(ctx, new Set(onlyTools));
  if (tools) allowOnly(ctx, new RegExp(tools));
  if (sandbox) {
    const mode = sandbox === "workspace-write" ? await modeForWriting(ctx, git) : sandbox;
    amend(ctx.sandboxPolicy, "resolve", (policy) => ({ ...policy, mode }));
  }
  if (model) amend(ctx.agentDefaultModel, "currentSelection", (old) => select(ctx, model, old));
  const sessionId = conversation ? await inThisFolder(ctx, conversation) : undefined;
  ctx.provide("pactiveSettings", { sessionId, isApart: Boolean(onlyTools) });
}

/** Passes what a service's method returns through `change`. */
function amend(service, method, change) {
  const original = service[method].bind(service);
  service[method] = (...args) => change(original(...args));
}

function allowOnly(ctx, allowed) {
  ctx.tools.guard(({ name, arguments: args }) => {
    const isUnconfined = name === "bash" && !ctx.get("shell")?.sandboxMode;
    if (allowed.test(name) && !isUnconfined && !args?.sandbox_permissions) return;
    return "[pactive] This run may only read.";
  });
}

/** Leaves the model these tools and its prompt: no AGENTS.md, and no skill named by `/name`. */
function withholdAllBut(ctx, ours) {
  ctx.tools.guard(({ name }) => (ours.has(name) ? undefined : "[pactive] There is no such tool."));
  // Amended, since a listener that another plugin adds later could come after one of ours.
  amend(ctx.systemPrompt, "assemble", async (pending) => {
    const assembly = await pending;
    return { ...assembly, tools: assembly.tools.filter(({ name }) => ours.has(name)) };
  });
  const onlyThePrompt = async ({ messages }, next) => {
    const decision = await next();
    return { ...decision, messages: messages.filter(({ source }) => source.kind === "user") };
  };
  ctx.on("agent/created", ({ agent }) => {
    agent.ctx.on("agent/pre-step", onlyThePrompt, { prepend: true });
  });
}

/** The sandbox's mode in which commands can run and commit. DSH opens no folder but its own. */
async function modeForWriting(ctx, git) {
  const policy = { mode: "workspace-write", workspaceRoot: process.cwd() };
  const tried = await ctx.sandbox.confine(["true"], policy).catch((error) => {
    if (error.code !== "SANDBOX_UNAVAILABLE") throw error;
  });
  const grants = GRANTS[tried?.argv[0].split("/").pop()];
  if (!tried || (git.reads.length && !grants)) {
    process.stdout.write(`${JSON.stringify({ type: "pactive/unconfined" })}\n`);
    return "danger-full-access";
  }
  amend(ctx.sandbox, "confine", async (pending) => {
    const { argv, ...rest } = await pending;
    return { ...rest, argv: argv.toSpliced(argv.indexOf("--"), 0, ...(grants?.(git) ?? [])) };
  });
  return policy.mode;
}

/** A model's own name may hold a slash, so only a provider that DSH has counts as a prefix. */
function select(ctx, name, { provider }) {
  const named = ctx.llm.listProviders().find(({ id }) => name.startsWith(`${id}/`))?.id;
  return { provider: named ?? provider, model: named ? name.slice(named.length + 1) : name };
}

/** The id of the conversation, or of a copy, since DSH continues one only where it began. */
async function inThisFolder({ sessionPersistence: store }, id) {
  const cwd = realpathSync(".");
  const source = await store.open(id, "read").catch(() => undefined);
  if (!source) return id; // DSH then says itself what is wrong.
  const { header, inheritedEventCount } = source;
  const events = header.cwd === cwd ? undefined : (await source.read()).events;
  await source.close();
  if (!events) return id;
  const moved = (event) =>
    event.type === "working-directory/change" ? { ...event, data: { cwd } } : event;
  const copyId = `session-${randomUUID()}`;
  const copy = await store.create({ ...header, id: copyId, cwd }, { inheritedEventCount });
  await copy.append(events.map(moved));
  await copy.close();
  return copyId;
}
