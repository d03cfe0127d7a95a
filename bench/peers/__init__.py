"""The peers, each at the fastest settings found. They run in an environment of their own."""
