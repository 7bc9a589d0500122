"""An invoice check: a ledger that speaks MCP, and the Flow that posts to it."""
