"""What every app builds on: refusals, named resources, API conventions and Markdown."""
