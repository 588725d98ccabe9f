#!/bin/sh
# A program for the requeue example. It creates a copy of a failed Job in kubectl's
# current cluster, and gives up after three copies. It needs kubectl and jq.
#
# requeue may run it twice for the same failure. The copy is named after the failed
# Job's UID, so the second run finds that the copy exists and creates nothing.
set -eu

if [ "$TASK_KIND" != Job ]; then
	exit 0
fi

# get_job FORMAT NAME prints a Job of the task's namespace, or nothing if there is none.
get_job() {
	kubectl get jobs.batch --namespace "$TASK_NAMESPACE" --ignore-not-found --output "$1" -- "$2"
}

# copy_job reads the failed Job and prints the manifest of its copy. It prints
# nothing if there should be no copy.
copy_job() {
	jq '
		def max_copies: 3;
		def count_annotation: "requeue.example.com/count";

		# Kubernetes adds these labels to tie pods to one Job. The copy gets its own.
		def without_generated_labels:
			(. // {})
			| with_entries(select(.key | test("^(batch.kubernetes.io/)?(controller-uid|job-name)$") | not));

		# Both "train" and "train-again-0a1b2c3d" become "train-again-<start of the UID>".
		# Cutting the first part at 48 characters keeps the name within the limit of 63.
		def name_of_copy:
			(.name | sub("-again-[0-9a-f]{8}$"; ""))[:48] + "-again-" + .uid[:8];

		(.metadata.annotations[count_annotation] // "0" | tonumber) as $copies_so_far

		# A Job with another UID is a newer one that has only the name in common.
		| select(.metadata.uid == env.TASK_ID)
		| select($copies_so_far < max_copies)

		| .metadata |= {
			namespace,
			name: name_of_copy,
			labels: (.labels | without_generated_labels),
			annotations: (.annotations + {(count_annotation): ($copies_so_far + 1 | tostring)})
		}
		| .spec.template.metadata.labels |= without_generated_labels
		| del(.status, .spec.selector, .spec.manualSelector)
	'
}

failed_job=$(get_job json "$TASK_NAME")
copy=$(printf %s "$failed_job" | copy_job)
if [ -z "$copy" ]; then
	echo "left $TASK_NAMESPACE/$TASK_NAME alone: it is gone, or has been requeued three times"
	exit 0
fi

copy_name=$(printf %s "$copy" | jq -r .metadata.name)
existing_copy=$(get_job name "$copy_name")
if [ -z "$existing_copy" ]; then
	printf %s "$copy" | kubectl create --filename -
fi
