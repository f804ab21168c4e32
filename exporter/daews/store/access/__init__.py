"""Roles, API tokens and browser sessions."""
