"""Certificates, broker configuration and ready settings for one site."""
