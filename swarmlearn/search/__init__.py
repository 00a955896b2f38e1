"""Minimise a function of your own, in one call or by ask and tell."""

from swarmlearn.search.ask_tell import Search
from swarmlearn.search.one_call import minimize

__all__ = ["Search", "minimize"]
