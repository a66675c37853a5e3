"""Hosting the ServerApp for nodes across a network: certificates, members and routes."""
