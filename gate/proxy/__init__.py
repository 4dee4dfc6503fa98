"""Stands between an agent and its model: routes, seeds, caches, retries and records each call."""
