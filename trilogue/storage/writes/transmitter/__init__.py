"""Writing to a person, and taking what they write to a session, an ask or a watcher."""
