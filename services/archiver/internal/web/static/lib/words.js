// What the page calls the API's codes. A code that it does not know is shown as it is.

export const causes = new Map([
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
  ['unknown', 'Unknown'],
]);

/** @param {string} code */
export function causeName(code) {
  return causes.get(code) ?? code;
}

/** @param {string} word */
export function capital(word) {
  return word.charAt(0).toUpperCase() + word.slice(1);
}

/**
 * Such as "rank 3" or "worker 3": ranks count within a role.
 * @param {{rank?: number, role?: string}} pod
 */
export function rankOf(pod) {
  return pod.rank === undefined ? '' : `${pod.role || 'rank'} ${pod.rank}`;
}

/** @param {string} state */
export function ended(state) {
  return ['succeeded', 'failed', 'stopped', 'unknown'].includes(state);
}
