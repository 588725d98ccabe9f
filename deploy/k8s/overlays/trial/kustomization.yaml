# Everything, with one NATS server and one Postgres of its own.
# The Secret "taskwire" needs the keys nats-password, postgres-password and api-token.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: taskwire
resources: [../../base]
components: [../../components/trial-servers]
