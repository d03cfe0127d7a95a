"""Changes to accounts, routes and endpoints, by an operation or from the settings."""
