"""Contract cases: a business app in which each case has a Project of its own."""
