"""Where messages come from: listeners, webhooks and watchers, which all end in `inflow`."""
