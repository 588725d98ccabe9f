#!/bin/sh
# A program for requeue: creates a failed Job again, up to three times, in kubectl's current cluster. It needs jq.
# The copy is named after the failed Job's UID, so a second run creates nothing.
set -eu

[ "$TASK_KIND" = Job ] || exit 0
failed=$(kubectl get jobs.batch --namespace "$TASK_NAMESPACE" --ignore-not-found --output json -- "$TASK_NAME")
copy=$(printf %s "$failed" | jq '
	def own: with_entries(select(.key | test("^(batch.kubernetes.io/)?(controller-uid|job-name)$") | not));
	(.metadata.annotations["requeue.example.com/count"] // "0" | tonumber) as $count
	| select(.metadata.uid == env.TASK_ID and $count < 3)
	| .metadata |= {
		namespace,
		name: ((.name | sub("-again-[0-9a-f]{8}$"; ""))[:48] + "-again-" + .uid[:8]),
		labels: (.labels // {} | own),
		annotations: (.annotations + {"requeue.example.com/count": ($count + 1 | tostring)})
	}
	| .spec.template.metadata.labels |= (. // {} | own)
	| del(.status, .spec.selector, .spec.manualSelector)')
if [ -z "$copy" ]; then
	echo "left $TASK_NAMESPACE/$TASK_NAME alone: it is gone, or has been requeued three times"
	exit 0
fi
name=$(printf %s "$copy" | jq -r .metadata.name)
exists=$(kubectl get jobs.batch --namespace "$TASK_NAMESPACE" --ignore-not-found --output name -- "$name")
[ -n "$exists" ] || printf %s "$copy" | kubectl create --filename -
