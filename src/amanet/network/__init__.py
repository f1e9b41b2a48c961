"""AMANet's architecture and parameters, and the back ends built from them."""
