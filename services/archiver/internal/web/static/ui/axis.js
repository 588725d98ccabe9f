// The time axis of a task, and a pod's life as stretches on it.

/** @import {Pod, StreamEvent, TaskDetail} from '../lib/types.js' */
import { clock, day, instant, now } from '../lib/format.js';
import { ended } from '../lib/words.js';

const [second, minute, hour, oneDay] = [1000, 60_000, 3_600_000, 86_400_000];
const steps = [
  ...[1, 2, 5, 10, 15, 30].flatMap((n) => [n * second, n * minute]), ...[1, 2, 3, 6, 12].map((n) => n * hour),
  ...[1, 2, 7, 14, 30, 90, 365].map((n) => n * oneDay),
].sort((a, b) => a - b);
const mostTicks = 8;

export const phases = /** @type {const} */ (['waiting', 'starting', 'running', 'troubled']);

/** @param {(string | undefined)[]} times */
const instants = (times) => times.map(instant).filter((time) => time !== undefined);

/** @param {Pod} pod */
export function endOf(pod) {
  return instant(pod.finishedAt ?? pod.deletedAt);
}

/**
 * When a node's trouble began. A node that was first seen in trouble has an event dated at its creation.
 * @param {StreamEvent} event
 */
export function troubleBegan(event) {
  return Math.max(...instants([event.time, event.data.cause?.at]));
}

/**
 * The stretches of a pod's life. Each lasts until the next that it reached.
 * @param {Pod} pod
 */
export function stretches(pod) {
  const starts = [pod.createdAt, pod.scheduledAt, pod.startedAt, pod.startedAt && pod.state !== 'succeeded' ? pod.cause?.at : undefined].map(instant);
  let until = endOf(pod) ?? now();
  return phases.toReversed().flatMap((phase) => {
    const from = starts[phases.indexOf(phase)];
    if (from === undefined || from >= until) return [];
    const stretch = { phase, from, until };
    until = from;
    return [stretch];
  });
}

export class Axis {
  /**
   * Spans the whole task, or the time around its first failure.
   * @param {TaskDetail} task
   * @param {number | undefined} around
   */
  constructor(task, around) {
    const ends = task.pods.map(endOf).filter((time) => time !== undefined);
    let from = Math.min(...instants([task.createdAt, ...task.pods.map((pod) => pod.createdAt)]), now());
    // A pod on a lost node can stay for weeks after its task has ended.
    let until = Math.max(from + second, ...ends, ...task.nodeTrouble.map(troubleBegan), ...instants([task.finishedAt]), ended(task.state) ? 0 : now());
    if (around !== undefined) {
      const reach = Math.min(Math.max(...ends.map((end) => end - around), 10 * second), 30 * minute);
      [from, until] = [Math.max(from, around - reach / 2), Math.min(until, around + reach)];
    }
    this.from = from;
    this.length = Math.max(until - from, second) * 1.02;
  }

  /**
   * How far along a time is, from 0 to 1. It is outside that for a time that is off the axis.
   * @param {number} time
   */
  at(time) {
    return (time - this.from) / this.length;
  }

  /** Round times in the reader's zone. */
  ticks() {
    const step = steps.find((each) => this.length / each <= mostTicks) ?? this.length / mostTicks;
    const zone = new Date(this.from).getTimezoneOffset() * minute;
    const ticks = [];
    for (let time = Math.ceil((this.from - zone) / step) * step + zone; this.at(time) < 1; time += step) {
      const midnight = (time - zone) % oneDay === 0;
      ticks.push({ time, label: midnight ? day(time + 2 * hour) : clock(time, step < minute) }); // Summer time can move a midnight.
    }
    return ticks;
  }
}
