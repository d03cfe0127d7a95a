"""Checking settings, and taking in accounts and credentials through the API."""
