"""`pactive mcp`: the model's tools, for any MCP client."""
