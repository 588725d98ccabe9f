# The settings of all three services: see docs/settings.md. A change rolls them out.
cluster: default
