"""Calls a model. pydantic-ai takes seconds to import, so only a worker loads `reply`."""
