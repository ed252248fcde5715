// Registers pactive's tools with Pi. The bridge runs them, and checks their arguments.

/** A `hidden` tool is left out of requests, and still answers a model that knows its name. */
export function registerTool(pi, bridge, session, { name, description, parameters, hidden }) {
  const execute = async (_, { sent }) => {
    const reply = await bridge.request({ type: "tool", session, name, arguments: sent });
    if (reply.isError) throw new Error(reply.text);
    return { content: [{ type: "text", text: reply.text }], details: {} };
  };
  const { additionalProperties: _, ...withAnyKeys } = parameters;
  pi.registerTool({
    name,
    label: name,
    description,
    parameters: withAnyKeys,
    execute,
    prepareArguments: (sent) => ({ ...requiredKeys(parameters), sent }),
    prepareLoadout: () => ({ hiddenDeclarations: hidden ? [name] : [] }),
  });
}

/**
 * Returns values that pass Pi's check of a schema. The check cannot be switched off, and would
 * refuse what the bridge takes, such as `id` for `task`. So the model's arguments ride beside them.
 */
function requiredKeys({ required = [], properties }) {
  return Object.fromEntries(required.map((key) => [key, properties[key].enum?.[0] ?? ""]));
}
