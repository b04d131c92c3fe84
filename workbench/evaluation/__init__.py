"""The evaluation: experiments that drive the real detector, and the report of their results."""
