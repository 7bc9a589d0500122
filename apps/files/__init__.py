"""Stores what people upload and what Flows deliver, and writes the deliverables."""
