// The page's words for the API's codes: causes, faults and states.
//
// words_test.go, beside web.go, checks the tables here against the constants in pkg/events. It reads this file as
// text, so keep each table a literal with one entry a line.

/** The name of every cause code, in the order in which the Cause filter offers them. */
export const causeNames = new Map([
  ['oom_killed', 'Out of memory'],
  ['exit_code', 'Exit code'],
  ['start_error', 'Could not start'],
  ['probe_failed', 'Probe failed'],
  ['image_pull', 'Image pull'],
  ['config_error', 'Configuration'],
  ['volume', 'Volume'],
  ['sandbox', 'Sandbox'],
  ['evicted', 'Evicted'],
  ['preempted', 'Preempted'],
  ['node_lost', 'Node lost'],
  ['node_shutdown', 'Node shut down'],
  ['node_pressure', 'Node pressure'],
  ['device_lost', 'Device lost'],
  ['admission_rejected', 'Refused by node'],
  ['deadline_exceeded', 'Deadline passed'],
  ['backoff_limit', 'Out of retries'],
  ['unschedulable', 'Unschedulable'],
  ['create_failed', 'Pods not created'],
  ['duplicate_run', 'Duplicate run'],
  ['stalled', 'Stalled'],
  ['unknown', 'Unknown'],
]);

/** What a task's view says about whose fault a failure was. It says nothing if the fault is unknown. */
export const faultDescriptions = new Map([
  ['user', 'Looks like the task’s own code or settings'],
  ['infrastructure', 'Looks like the infrastructure, not the task'],
]);

/** The label of the pod that explains a task, by its part in the failure. */
export const partNames = new Map([
  ['culprit', 'Culprit'],
  ['victim', 'A victim'],
  ['example', 'For example'],
]);

/** The value of the API's `state` parameter that selects the tasks which the page calls waiting. */
export const waitingStates = 'pending,suspended';

/** The name of every task state, as the State filter offers them. A key may list several states. */
export const taskStateNames = new Map([
  ['running', 'Running'],
  ['pending,suspended', 'Waiting'],
  ['failed', 'Failed'],
  ['succeeded', 'Succeeded'],
  ['stopped', 'Stopped'],
  ['unknown', 'Unknown'],
]);

/** The states of a task or a pod that has ended. */
const endedStates = new Set([
  'succeeded',
  'failed',
  'stopped',
  'unknown',
]);

/**
 * Returns the name of a cause. A code that the page does not know is shown as it is.
 * @param {string} code
 * @returns {string}
 */
export function causeName(code) {
  return causeNames.get(code) ?? code;
}

/**
 * Returns the name of a state or of a severity, such as "Running" or "Not ready".
 * @param {string} state
 * @returns {string}
 */
export function stateName(state) {
  return state === 'notready' ? 'Not ready' : capitalize(state);
}

/**
 * @param {string} state of a task or a pod
 * @returns {boolean}
 */
export function hasEnded(state) {
  return endedStates.has(state);
}

/**
 * @param {{state: string, crashLoop?: boolean}} pod
 * @returns {boolean}
 */
export function isCrashLooping(pod) {
  return Boolean(pod.crashLoop) && !hasEnded(pod.state);
}

/**
 * Returns "rank 3", or "worker 3" for a pod that has a role, because ranks count within a role.
 * @param {{rank?: number, role?: string}} pod
 * @returns {string} '' if the pod has no rank
 */
export function rankName(pod) {
  if (pod.rank === undefined) return '';
  return `${pod.role || 'rank'} ${pod.rank}`;
}

/**
 * @param {string} text
 * @returns {string}
 */
export function capitalize(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}
