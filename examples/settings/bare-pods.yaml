# For a platform that creates pods with no owner: they are labelled
# compute_node=true and named <user>-<task id>-<rank>, and their label "type"
# is training, jupyter or validation.
#
#   taskwire up --config examples/settings/bare-pods.yaml

groups:
  - selector: compute_node=true
    name: '^(?P<user>.+)-(?P<id>\d+)-(?P<rank>\d+)$'
    type: {label: type}
    # How long after its last pod has ended the task ends.
    quiet: 30s

# Labels to carry on the events.
labels: [type]
