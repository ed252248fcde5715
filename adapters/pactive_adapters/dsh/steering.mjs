// Puts the owner's later messages into a headless turn, as its next step begins.
// DSH's own `steer` saves a message, which would run in a later turn if this one failed first.

import { openSteering } from "../steering.mjs";

export const name = "pactive-steering";

export function apply(ctx) {
  const take = openSteering();
  const source = { kind: "pactive-steer" };
  ctx.on("agent/pre-step", async ({ agent }, next) => {
    const decision = await next();
    if (decision.kind === "reject" || agent.session.header.origin === "subagent") return decision;
    const more = (await take()).map(({ id, text }) => {
      return { id, role: "user", content: [{ type: "text", text }], source };
    });
    return { ...decision, messages: [...decision.messages, ...more] };
  });
  ctx.on("session/event", (_, { type, data }) => {
    if (type !== "user/message" || data.source.kind !== source.kind) return;
    process.stdout.write(`${JSON.stringify({ type: "pactive/steered", text: data.id })}\n`);
  });
}
