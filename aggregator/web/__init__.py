"""The web page, /metrics and /health."""
