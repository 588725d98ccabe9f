// The types of the API's answers, with only the fields that the page reads. The archiver's openapi.json describes them
// in full. Times are RFC 3339 strings. This file holds no code, and the browser never loads it.

/**
 * A view fetches what a URL asks for, and builds the elements that show it.
 * @typedef {(url: URL) => Promise<RenderedView>} View
 */

/**
 * @typedef {object} RenderedView
 * @property {string} title
 * @property {import('./dom.js').Content} content
 * @property {string[]} [clusters] those whose present state it shows, which is out of date if their watcher is silent
 */

/**
 * The answer of /api/v1/changes.
 * @typedef {{revision: string, silent?: ClusterStatus[]}} Changes
 */

/**
 * One page of a list. `next` is the cursor of the following page, or '' on the last one.
 * @template T
 * @typedef {{items: T[], next: string, hint?: string}} List
 */

/**
 * Why a task, a pod or a node is in trouble.
 * @typedef {object} Cause
 * @property {string} code such as "oom_killed"
 * @property {string} fault "user", "infrastructure" or "unknown"
 * @property {string} summary one sentence, written by Taskwire
 * @property {string} [at]
 * @property {string} [pod]
 * @property {string} [node]
 * @property {number} [rank]
 * @property {string} [container]
 * @property {number} [exitCode]
 * @property {boolean} [victim] whether the pod failed only because another one did
 * @property {string} [signature] the name of the error that was found in the pod's log
 * @property {string} [reason]
 * @property {string} [message] what Kubernetes or the container said
 */

/**
 * A task, as a pod or an event refers to it.
 * @typedef {object} TaskRef
 * @property {string} id
 * @property {string} kind
 * @property {string} name
 * @property {number} attempt
 * @property {string} [user]
 */

/**
 * The fields that Task and TaskDetail share.
 * @typedef {TaskRef & {
 *   cluster: string,
 *   namespace?: string,
 *   state: string,
 *   cause?: Cause,
 *   restarts: number,
 *   interruptionCount?: number,
 *   replicas?: {wanted?: number},
 *   parent?: {kind: string, name: string},
 *   labels?: Record<string, string>,
 *   podCounts?: {total: number, running?: number, succeeded?: number, failed?: number},
 *   firstFailure?: {uid: string, pod: string, at?: string},
 *   createdAt?: string,
 *   startedAt?: string,
 *   finishedAt?: string,
 *   deletedAt?: string,
 * }} TaskBase
 */

/**
 * An item of /api/v1/tasks. Here `pods` is a count.
 * @typedef {TaskBase & {pods: number}} Task
 */

/**
 * The answer of /api/v1/tasks/ID. `podsOmitted` counts the pods that are missing from `pods`, because there are too
 * many or because they have passed their retention.
 * @typedef {TaskBase & {
 *   pods: Pod[],
 *   podsOmitted?: number,
 *   omittedOutcomes?: {pods: number, state: string, cause?: Cause}[],
 *   interruptions: Interruption[],
 *   timeline: StreamEvent[],
 *   timelineTruncated?: boolean,
 *   logs: StreamEvent[],
 *   nodeTrouble: StreamEvent[],
 *   story?: Explanation,
 * }} TaskDetail
 */

/**
 * A setback that a task outlived.
 * @typedef {object} Interruption
 * @property {number} number counted from 1
 * @property {Cause} cause
 * @property {string} [podUid] the pod that the cause names
 * @property {string} at
 * @property {string} [resumedAt]
 */

/**
 * The answer of /api/v1/tasks/ID/interruptions/NUMBER. `log` is a log.captured event.
 * @typedef {Interruption & {pod?: Pod, log?: StreamEvent}} InterruptionDetail
 */

/**
 * What happened to a task, as `taskwire why` tells it. The API's schema calls it Story.
 * @typedef {object} Explanation
 * @property {string} summary
 * @property {string[]} [advice]
 * @property {string[]} [notes] the task's settings that were ignored, and what the cause may be missing
 * @property {{summary: string}[]} [followed] what then happened to the other pods
 * @property {number} [podsOmitted] how many pods `followed` does not count
 * @property {{summary: string}[]} [waits] what the task had to wait for
 * @property {{name: string, at: string, cause: Cause}[]} [nodes] those of its nodes that had trouble
 * @property {number} [nodesOmitted]
 * @property {FocusPod} [pod]
 */

/**
 * The pod that an explanation is about.
 * @typedef {object} FocusPod
 * @property {string} [uid]
 * @property {string} name
 * @property {boolean} [first] whether it was the first to fail
 * @property {string} [part] in place of `first`: "culprit", or "victim" or "example" for a pod that is not to blame
 * @property {string} [node]
 * @property {number} [rank]
 * @property {string} [role]
 * @property {string} [at]
 * @property {string} [container]
 * @property {string[]} [lastLines]
 * @property {string} [linesFrom] where the lines were found, such as "log"
 * @property {{line: string}} [signature] the line that matched a failure signature
 */

/**
 * @typedef {object} Pod
 * @property {string} uid
 * @property {string} name
 * @property {string} state
 * @property {number} attempt
 * @property {string} [node]
 * @property {number} [rank]
 * @property {string} [role]
 * @property {number} [restarts]
 * @property {boolean} [crashLoop]
 * @property {string} [troubledAt] when its crashes began; not from the API, but added by withCrashLoopStarts
 * @property {number} [exitCode]
 * @property {Cause} [cause]
 * @property {string} [createdAt]
 * @property {string} [scheduledAt]
 * @property {string} [startedAt]
 * @property {string} [finishedAt]
 * @property {string} [deletedAt]
 */

/**
 * The answer of /api/v1/pods/UID. `log` is a log.captured event.
 * @typedef {Pod & {taskId?: string, log?: StreamEvent}} PodDetail
 */

/**
 * A container's last log lines.
 * @typedef {object} Log
 * @property {string} name
 * @property {string} podUid
 * @property {string} container
 * @property {string[]} lines
 * @property {{line: string}} [signature] the line that matched a failure signature
 */

/**
 * A Kubernetes Event.
 * @typedef {object} KubeEvent
 * @property {string} uid
 * @property {string} reason
 * @property {string} message
 * @property {number} count how many times it has occurred so far
 * @property {{kind: string, name: string, uid?: string}} object
 */

/**
 * One of Taskwire's own events. Its type, such as "taskwire.pod.failed", decides which fields of `data` are set.
 * @typedef {object} StreamEvent
 * @property {string} id
 * @property {string} type
 * @property {string} time
 * @property {{
 *   cluster: string,
 *   namespace?: string,
 *   task?: TaskRef,
 *   pod?: Pod,
 *   node?: {name: string},
 *   event?: KubeEvent,
 *   log?: Log,
 *   cause?: Cause,
 * }} data
 */

/**
 * An item of /api/v1/nodes. The name Node is taken by the DOM.
 * @typedef {object} ClusterNode
 * @property {string} uid
 * @property {string} name
 * @property {string} cluster
 * @property {string} state
 * @property {string} [group] its node pool
 * @property {Cause} [cause]
 * @property {NodePod[]} pods
 * @property {number} failures how many pods failed on it in the period, other than victims
 * @property {Accelerator[]} [accelerators]
 * @property {Record<string, number>} [devicesInUse] how many physical devices its pods hold, by resource name
 * @property {boolean} [partial] whether `pods`, `failures` and `devicesInUse` cover only some namespaces
 * @property {string[]} [alertRules] the rules of the open alerts about it
 */

/**
 * A pod on a node. The API's schema calls it Tenant.
 * @typedef {{uid: string, name: string, namespace?: string, task?: TaskRef}} NodePod
 */

/**
 * A node's accelerators of one resource, such as "nvidia.com/gpu".
 * @typedef {{resource: string, count: number, devices?: number, model?: string}} Accelerator
 */

/**
 * An item of /api/v1/nodes/suspects.
 * @typedef {object} Suspect
 * @property {string} cluster
 * @property {string} name
 * @property {number} score
 * @property {string} summary
 * @property {number} incidents
 * @property {number} lostGpuHours
 * @property {string} lastAt
 * @property {string} lastCause
 * @property {string} [state]
 */

/**
 * An item of /api/v1/alerts.
 * @typedef {object} Alert
 * @property {string} id
 * @property {string} name the name of the task, node or other object that it is about
 * @property {string} cluster
 * @property {string} [namespace]
 * @property {string} [taskId]
 * @property {string} rule
 * @property {string} severity
 * @property {string} title
 * @property {string} state
 * @property {Cause} [cause]
 * @property {string} [openedAt]
 * @property {string} [resolvedAt]
 * @property {string} [resolution]
 * @property {{id: string, namespace: string, name: string}[]} [tasks] those that an alert about nodes has room to list
 * @property {number} [taskCount]
 * @property {string[]} [nodes] an outage's, with those that are still down first
 * @property {number} [nodeCount]
 * @property {number} [nodesDown]
 */

/**
 * The answer of /api/v1/overview.
 * @typedef {object} Overview
 * @property {string} since
 * @property {string} until
 * @property {number} running
 * @property {number} waiting
 * @property {number} failed
 * @property {number} openAlerts
 * @property {number} stepSeconds the length of each step in `failures`
 * @property {FailureStep[]} failures
 * @property {ClusterStatus[]} clusters
 */

/**
 * The number of tasks that failed in one step of time, by cause code.
 * @typedef {{at: string, causes: Record<string, number> | null}} FailureStep
 */

/**
 * When a cluster's watcher was last heard from. The API's schema calls it Feed.
 * @typedef {{cluster: string, heardAt: string, fresh: boolean}} ClusterStatus
 */

/**
 * @typedef {object} Hours
 * @property {number} gpuHours
 * @property {number} cpuHours
 * @property {number} lostGpuHours the part of `gpuHours` that was lost to failures
 * @property {number} lostCpuHours the part of `cpuHours` that was lost to failures
 * @property {number} waitingHours
 * @property {number} [goodput]
 * @property {number} interruptions
 * @property {number} [meanHoursBetweenInterruptions]
 * @property {number} [medianWaitSeconds]
 * @property {number} [p95WaitSeconds]
 * @property {number} [capacityGpuHours]
 * @property {number} [capacityCpuHours]
 * @property {number} [cost] left out if there are no prices, or if there are `unpricedGpuHours`
 * @property {number} [lostCost]
 * @property {number} [unpricedGpuHours]
 * @property {number} [partialCost] the cost of all but the `unpricedGpuHours`
 */

/**
 * The kind of hours that the chart and the bars of usage show.
 * @typedef {object} UsageUnit
 * @property {string} param its value in the URL
 * @property {string} name
 * @property {(hours: Hours) => number} requested
 * @property {(hours: Hours) => number} lost
 */

/**
 * An item of /api/v1/usage. Of the optional fields it has only those that the request grouped by.
 * @typedef {Hours & {
 *   cluster?: string,
 *   namespace?: string,
 *   user?: string,
 *   kind?: string,
 *   cause?: string,
 *   fault?: string,
 *   taskId?: string,
 *   taskName?: string,
 *   model?: string,
 *   labels?: Record<string, string>,
 *   month?: string,
 *   day?: string,
 * }} UsageRow
 */

/**
 * The answer of /api/v1/usage.
 * @typedef {List<UsageRow> & {
 *   total: Hours,
 *   since: string,
 *   until: string,
 *   by: string[],
 *   currency?: string,
 *   notes?: string[],
 * }} Usage
 */

export {};
