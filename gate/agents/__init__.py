"""Runs the kinds of agent, each outside the gate's own process."""
