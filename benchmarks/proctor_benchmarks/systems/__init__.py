"""The memories under test: Proctor, its ablations, the baselines, and the protocol for your own."""

from proctor_benchmarks.systems.protocol import Answered, Context, Quote, Setup, System
from proctor_benchmarks.systems.registry import SYSTEMS, find_system

__all__ = ["SYSTEMS", "Answered", "Context", "Quote", "Setup", "System", "find_system"]
