# Sinks, routes and rules: see docs/rules.md. {env: NAME} reads a key of the Secret taskwire-sinks.
sinks: []
