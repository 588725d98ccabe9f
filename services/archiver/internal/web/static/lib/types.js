// The API's answers, as far as the page reads them. Times are in RFC 3339.

/**
 * @typedef {{
 *   code: string, fault: string, summary: string, at?: string, pod?: string, node?: string, rank?: number,
 *   container?: string, exitCode?: number, reason?: string, message?: string,
 * }} Cause
 *
 * @typedef {{id: string, kind: string, name: string, attempt: number, user?: string}} TaskRef
 *
 * @typedef {TaskRef & {
 *   cluster: string, namespace?: string, state: string, cause?: Cause, restarts: number,
 *   parent?: {kind: string, name: string}, labels?: Record<string, string>,
 *   podCounts?: {total: number, running?: number, succeeded?: number, failed?: number},
 *   firstFailure?: {uid: string, pod: string, at?: string},
 *   createdAt?: string, startedAt?: string, finishedAt?: string, deletedAt?: string,
 * }} TaskFacts
 *
 * @typedef {TaskFacts & {pods: number}} Task
 *
 * @typedef {TaskFacts & {
 *   pods: Pod[], podsOmitted?: number, timeline: StreamEvent[], timelineTruncated?: boolean,
 *   logs: StreamEvent[], nodeTrouble: StreamEvent[], story?: Story,
 * }} TaskDetail
 *
 * @typedef {{
 *   summary: string, advice?: string[], followed?: {summary: string}[], waits?: {summary: string}[],
 *   nodes?: {name: string, at: string, cause: Cause}[], nodesOmitted?: number,
 *   pod?: {
 *     uid?: string, name: string, first?: boolean, node?: string, rank?: number, role?: string, at?: string,
 *     container?: string, lastLines?: string[], linesFrom?: string, signature?: {line: string},
 *   },
 * }} Story
 *
 * @typedef {{
 *   uid: string, name: string, state: string, attempt: number, node?: string, rank?: number, role?: string,
 *   restarts?: number, exitCode?: number, cause?: Cause,
 *   createdAt?: string, scheduledAt?: string, startedAt?: string, finishedAt?: string, deletedAt?: string,
 * }} Pod
 *
 * @typedef {{name: string, podUid: string, container: string, lines: string[], signature?: {line: string}}} Log
 *
 * @typedef {{uid: string, reason: string, message: string, count: number, object: {kind: string, name: string, uid?: string}}} KubeEvent
 *
 * @typedef {{
 *   id: string, type: string, time: string,
 *   data: {cluster: string, namespace?: string, task?: TaskRef, pod?: Pod, node?: {name: string}, event?: KubeEvent, log?: Log, cause?: Cause},
 * }} StreamEvent
 *
 * @typedef {{uid: string, name: string, namespace?: string, task?: TaskRef}} Tenant
 *
 * @typedef {{
 *   uid: string, name: string, cluster: string, state: string, group?: string, cause?: Cause, pods: Tenant[], failures: number,
 *   accelerators?: {resource: string, count: number, model?: string}[], inUse?: Record<string, number>,
 * }} ClusterNode
 *
 * @typedef {{cluster: string, node: string, failures: number, causes: Record<string, number>, lastAt: string}} NodeFailures
 *
 * @typedef {{
 *   id: string, name: string, cluster: string, namespace?: string, taskId?: string, rule: string, severity: string,
 *   title: string, state: string, cause?: Cause, openedAt?: string, resolvedAt?: string, resolution?: string,
 * }} Alert
 *
 * @typedef {{
 *   since: string, until: string, running: number, waiting: number, failed: number, openAlerts: number, stepSeconds: number,
 *   failures: {at: string, causes: Record<string, number> | null}[], clusters: {cluster: string, heardAt: string, fresh: boolean}[],
 * }} Overview
 *
 * @typedef {{gpuHours: number, cpuHours: number, lostGpuHours: number, lostCpuHours: number, waitingHours: number}} Hours
 * @typedef {Hours & {cluster?: string, namespace?: string, user?: string, kind?: string, cause?: string, fault?: string, day?: string}} UsageRow
 * @typedef {List<UsageRow> & {total: Hours, since: string, until: string}} Usage
 */

/**
 * @template T
 * @typedef {{items: T[], next: string}} List
 */

/**
 * A view loads what an address asks for, and draws it.
 * @typedef {(url: URL) => Promise<{title: string, content: import('./dom.js').Part}>} View
 */

export {};
