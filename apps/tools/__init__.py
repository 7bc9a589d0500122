"""MCP servers and the tools that they offer. `flows` decides when one is called."""
