apiVersion: v2
name: taskwire
description: The event backbone for Kubernetes batch and GPU clusters
type: application
version: 0.1.0
# The image's default tag. It is the one that `make image` gives.
appVersion: dev
