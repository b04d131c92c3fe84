"""The fault run: a provisioned site under kills and broken links."""
