"""Adds exact events to profcoord's timeline. With no agent on the node, they go nowhere."""

from profcoord._span import span

__all__ = ["span"]
