"""The baselines that AMANet is compared with, and the adapters for custom networks and estimators."""
