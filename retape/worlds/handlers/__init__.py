"""The user's Python for a route whose rule cannot be learned. Only retape.yaml can name a handler."""
