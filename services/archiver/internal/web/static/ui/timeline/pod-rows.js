// Decides which pods share a row of the timeline. In a task that was interrupted, a pod and its replacements do, so
// that a gang of eight has eight rows however often it was re-created.

/** @import {Pod, TaskDetail} from '../../lib/types.js' */
import { parseTime } from '../../lib/time.js';

/**
 * @typedef {object} PodRow
 * @property {Pod[]} pods the oldest first
 * @property {Pod} pod the one that labels the row: the one that is blamed if that is among them, or else the newest
 */

/**
 * @param {TaskDetail} task
 * @param {Pod | undefined} blamedPod
 * @returns {PodRow[]} from top to bottom
 */
export function podRows(task, blamedPod) {
  const sorted = task.pods.toSorted(byAttemptAndRole);
  const groups = Map.groupBy(sorted, (pod) => (task.interruptionCount ? placeInTask(pod) : pod.uid));

  return [...groups.values()].map((pods) => {
    pods.sort((a, b) => (parseTime(a.createdAt) ?? 0) - (parseTime(b.createdAt) ?? 0));
    return { pods, pod: pods.find((pod) => pod === blamedPod) ?? pods[pods.length - 1] };
  });
}

/**
 * @param {PodRow} row
 * @param {Pod} pod
 * @returns {boolean}
 */
export function hasPod(row, pod) {
  return row.pods.some(({ uid }) => uid === pod.uid);
}

/**
 * Returns what a pod has in common with its replacements: its rank, or without one its name.
 * @param {Pod} pod
 * @returns {string}
 */
function placeInTask(pod) {
  return JSON.stringify([pod.attempt, pod.role, pod.rank ?? pod.name]);
}

/**
 * Compares pods for a sort. Within a role they keep the API's order, which is by rank.
 * @param {Pod} a
 * @param {Pod} b
 * @returns {number}
 */
function byAttemptAndRole(a, b) {
  if (a.attempt !== b.attempt) return a.attempt - b.attempt;
  return (a.role ?? '').localeCompare(b.role ?? '');
}
