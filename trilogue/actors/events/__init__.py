"""The change feed, its subscribers' streams, and the notifier that follows it."""
