# The three services, on a NATS and a Postgres that you run.
# The Secret "taskwire" needs the keys nats-url, database-url and api-token.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: taskwire
resources: [../../base]
