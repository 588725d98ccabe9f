# Watches your own cluster in place of the demo. `make compose` does this for you:
#
#   export KUBECONFIG_DATA="$(kubectl config view --minify --flatten)"
#   docker compose -f compose.yaml -f cluster.yaml up

# The project's name includes the cluster's, so that each cluster gets volumes of its own.
name: taskwire-cluster-${TASKWIRE_CLUSTER:-default}

services:
  watcher:
    # The API server of kind or minikube is on the host's loopback.
    network_mode: host
    environment:
      TASKWIRE_DEMO: "false"
      TASKWIRE_CLUSTER: ${TASKWIRE_CLUSTER:-default}
      TASKWIRE_NAMESPACES: ${TASKWIRE_NAMESPACES:-}
      TASKWIRE_KUBECONFIG: /run/secrets/kubeconfig
      TASKWIRE_NATS_URL: nats://127.0.0.1:${NATS_PORT:-4222}
      TASKWIRE_LISTEN: 127.0.0.1:${WATCHER_PORT:-8471}
    secrets: [kubeconfig]

  archiver:
    environment:
      TASKWIRE_DEMO: "false"

  notifier:
    environment:
      TASKWIRE_SCHEDULING_GRACE: ${TASKWIRE_SCHEDULING_GRACE:-}
      TASKWIRE_STUCK_GRACE: ${TASKWIRE_STUCK_GRACE:-}

# The watcher gets a flattened copy of your kubeconfig. The container's user could not read the original,
# or the certificate files that it names.
secrets:
  kubeconfig:
    environment: KUBECONFIG_DATA
