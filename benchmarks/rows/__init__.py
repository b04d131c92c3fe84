"""Each function measures one thing, and yields its figures."""
