"""A scripted model on loopback that is as strict as the Messages API and the Chat Completions API.

It imports nothing from the product, so that the two cannot share a mistake.
"""

from .replies import Fail, Reply
from .server import StandIn

__all__ = ["Fail", "Reply", "StandIn"]
