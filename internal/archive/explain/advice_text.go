package explain

import "github.com/taskwire/taskwire/pkg/events"

// adviceByCause has the general advice for every cause code but "unknown". A test checks that none is missing.
var adviceByCause = map[events.CauseCode]string{
	events.CauseOOMKilled: "Raise the container's memory limit, or make it use less (a smaller batch, fewer workers).",

	events.CauseExitCode: "Read the container's last lines: the program itself gave up.",

	events.CauseStartError: "Check that the command exists in the image and may be executed, " +
		"and that the mounts are valid.",

	events.CauseProbeFailed: "Check the probe's path and port; if the program is only slow, " +
		"allow a longer timeout or add a startup probe.",

	events.CauseImagePull: "Check the image's name and tag, the pod's imagePullSecrets, " +
		"and that the node can reach the registry.",

	events.CauseConfigError: "Create the missing Secret, " +
		"ConfigMap or key in the pod's namespace, or correct the reference.",

	events.CauseVolume: "Check that the volume's claim, Secret or ConfigMap exists, " +
		"and that no other node still holds the volume.",

	events.CauseSandbox: "Ask the cluster's operators to check the node's network plugin and container runtime.",

	events.CauseEvicted: "Run it again. Requests that cover what it uses make it a less likely choice for eviction.",

	events.CausePreempted: "Run it again with a higher priority class, or save checkpoints so that it can resume.",

	events.CauseNodeLost: "Run it again, and tell the cluster's operators about the node. " +
		"Your code is not the likely cause.",

	events.CauseNodeShutdown: "Run it again. On spot nodes, save checkpoints or ask for on-demand ones.",

	events.CauseNodePressure: "Run it again, and tell the cluster's operators that the node ran short.",

	events.CauseDeviceLost: "Run it again on another node, and have this one cordoned and its accelerators checked.",

	events.CauseAdmissionRejected: "Run it again. If the same node refuses it, " +
		"have that node's device plugin and capacity checked.",

	events.CauseDeadlineExceeded: "Raise activeDeadlineSeconds, or find out why it took longer than it should.",

	events.CauseBackoffLimit: "Its pods failed more often than backoffLimit allows, " +
		"but were not seen: run it again and ask again.",

	events.CauseUnschedulable: "Compare the pod's requests, " +
		"selectors and tolerations with what `taskwire nodes` shows.",

	events.CauseCreateFailed: "Check the namespace's ResourceQuota, its LimitRange, " +
		"the service account and admission policies.",

	events.CauseDuplicateRun: "Give the schedule a startingDeadlineSeconds " +
		"shorter than the job's ttlSecondsAfterFinished.",

	events.CauseStalled: "See where it stopped printing. " +
		"While it runs, a stack dump (py-spy dump, for Python) shows what it waits for.",
}

// resourcePlaceholder is replaced in adviceByReason by the name of the resource that is short.
const resourcePlaceholder = "RESOURCE"

// adviceByReason has the advice for a task that waits, by the code of a scheduling reason or of a wait.
var adviceByReason = map[string]string{
	"insufficient":    "Request less RESOURCE, wait for other tasks to finish, or add nodes that have it.",
	"taint":           "If the tainted nodes are meant for it, add a toleration.",
	"cordoned":        "Wait for the maintenance to end, or have the nodes uncordoned.",
	"node_affinity":   "Check its nodeSelector and node affinity against the nodes' labels.",
	"pod_affinity":    "Relax its pod affinity or anti-affinity from required to preferred, or add nodes.",
	"topology":        "Relax its topologySpreadConstraints, or add nodes in the zones that lack them.",
	"ports":           "Drop the hostPort, or choose one that is free.",
	"storage":         "Check that its PersistentVolumeClaims exist and are bound, in a zone that has nodes for it.",
	"device":          "Check its ResourceClaims and DeviceClass, and that the device driver runs on the nodes.",
	"gang":            "The whole gang must fit at once: wait for room, or ask for fewer or smaller pods.",
	"quota":           "Wait for other tasks in its queue to finish, or ask for more quota.",
	"admission_check": "It has its quota. Look at the admission check on its Workload, which may be waiting for nodes.",
	"quota_exceeded":  "It asks for more than its queue can ever give: request less, or use another queue.",
	"no_nodes":        "The cluster has no nodes: check its autoscaler and node pools.",
	"scheduler_error": "Ask the cluster's operators to read the scheduler's log.",
	"gate":            "Check the controller that should remove the pods' schedulingGates, such as a queue.",
	"suspended":       "Resume it (spec.suspend, or its replicas), or check the queue that should admit it.",
}

// This advice is for special cases, in which it replaces that of the tables.
const (
	adviceRunsAgainByItself = "Wait: its owner or its queue is expected to start the work again. " +
		"Save checkpoints, so that it can resume."

	adviceStorageEviction = "Raise its ephemeral-storage limit or the volume's sizeLimit, " +
		"or write large files to a persistent volume."

	adviceTooManyPods = "The nodes hold as many pods as they may: wait for some to end, or add nodes."

	adviceKilledBySignal = "Something sent it a signal: " +
		"look for a launcher that stops its workers, or the node's own out-of-memory killer."

	adviceSegfault = "It crashed in native code: " +
		"check that the image's libraries suit the node's drivers and processor."

	adviceFindCulprit = "Look for a pod that ended in another way, or that printed nothing, " +
		"and for trouble on the nodes."

	adviceReadLogsNow = "No last lines are on record: read them with kubectl logs while the pod exists."

	adviceKeepLogsNextTime = "No last lines are on record. " +
		"With terminationMessagePolicy: FallbackToLogsOnError, the next failure keeps them."
)

// These notes say why a cause may not be the whole story.
const (
	noteReadingLogs  = "The watcher is still reading logs, so the cause may change: ask again in a few seconds."
	noteLogForbidden = "The log may say more, but the watcher has no permission to get pods/log."
	noteGrantLogs    = `To grant it, add {apiGroups: [""], resources: [pods/log], verbs: [get]} to the watcher's role.`
)
