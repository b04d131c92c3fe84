"""The site's server: rounds, history and the web page."""
