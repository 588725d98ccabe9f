// Works out when things happened: the phases of a pod's life, its end, and the start of a node's trouble.

/** @import {Pod, StreamEvent, TaskDetail} from '../../lib/types.js' */
import { minute, now, parseTime } from '../../lib/time.js';
import { isCrashLooping } from '../../lib/words.js';

/** The phases that a pod can go through, in order. Each is also a class in task.css. */
export const phases = /** @type {const} */ (['waiting', 'starting', 'running', 'troubled']);

/** @typedef {typeof phases[number]} Phase */

/**
 * The time that a pod spent in one phase.
 * @typedef {{phase: Phase, from: number, until: number}} Interval
 */

/** The kubelet waits up to 5 minutes to restart a container, and forgets its crashes once it has run for 10. */
const maxTimeBetweenCrashes = 15 * minute;

/**
 * Returns a task's pods, with `troubledAt` set on those in a crash loop. Their causes tell only of the latest crash.
 * @param {TaskDetail} task
 * @returns {Pod[]}
 */
export function withCrashLoopStarts({ pods, timeline }) {
  const restarts = timeline.filter(({ type }) => type === 'taskwire.pod.restarted');
  const restartsByPod = Map.groupBy(restarts.toReversed(), ({ data }) => data.pod?.uid);

  return pods.map((pod) => {
    let troubledAt = pod.cause?.at;
    if (!troubledAt || !isCrashLooping(pod)) return pod;

    for (const { time } of restartsByPod.get(pod.uid) ?? []) {
      const gap = Date.parse(troubledAt) - Date.parse(time);
      if (gap > 0 && gap <= maxTimeBetweenCrashes) troubledAt = time;
    }
    return { ...pod, troubledAt };
  });
}

/**
 * Splits a pod's life into phases. Each lasts until the next one that the pod reached, and the last one until the pod's
 * end, or until now. A phase that the pod skipped, or that took no time, is left out.
 * @param {Pod} pod
 * @returns {Interval[]} the earliest first
 */
export function podIntervals(pod) {
  const starts = phaseStarts(pod);
  const intervals = [];

  let until = podEnd(pod) ?? now();
  for (const phase of phases.toReversed()) {
    const from = starts[phase];
    if (from === undefined || from >= until) continue;

    intervals.unshift({ phase, from, until });
    until = from;
  }
  return intervals;
}

/**
 * Returns when a pod entered each phase. It is "troubled" from the time of its cause, if it had started and has not
 * succeeded. A pod whose init container keeps crashing has never started, but is troubled too.
 * @param {Pod} pod
 * @returns {Record<Phase, number | undefined>}
 */
function phaseStarts(pod) {
  const canBeTroubled = (pod.startedAt || isCrashLooping(pod)) && pod.state !== 'succeeded';
  return {
    waiting: parseTime(pod.createdAt),
    starting: parseTime(pod.scheduledAt),
    running: parseTime(pod.startedAt),
    troubled: canBeTroubled ? parseTime(pod.troubledAt ?? pod.cause?.at) : undefined,
  };
}

/**
 * @param {Pod} pod
 * @returns {number | undefined} undefined if the pod has neither finished nor been deleted
 */
export function podEnd(pod) {
  return parseTime(pod.finishedAt ?? pod.deletedAt);
}

/**
 * Returns when a node's trouble began. The event's own time is not enough: if the node was already in trouble when the
 * watcher first saw it, the event is dated at the node's creation.
 * @param {StreamEvent} event
 * @returns {number}
 */
export function nodeTroubleStart(event) {
  const eventTime = Date.parse(event.time);
  const causeTime = parseTime(event.data.cause?.at) ?? eventTime;
  return Math.max(eventTime, causeTime);
}
