// The time axis that all rows of a timeline share: the period that it covers, and where its ticks are.

/** @import {TaskDetail} from '../../lib/types.js' */
import { formatDate, formatTime } from '../../lib/format.js';
import { clamp } from '../../lib/math.js';
import { day, hour, minute, now, parseTime, second } from '../../lib/time.js';
import { hasEnded } from '../../lib/words.js';
import { nodeTroubleStart, podEnd } from './phases.js';

const maxTicks = 8;

/** The round intervals that ticks can be apart, the shortest first. */
const tickIntervals = [
  ...[1, 2, 5, 10, 15, 30].map((count) => count * second),
  ...[1, 2, 5, 10, 15, 30].map((count) => count * minute),
  ...[1, 2, 3, 6, 12].map((count) => count * hour),
  ...[1, 2, 7, 14, 30, 90, 365].map((count) => count * day),
];

/** The axis is 2% longer than its period, which leaves room for an icon at the end of the longest bar. */
const lengthWithMargin = 1.02;

/** The least and the most time that a zoomed axis shows after the first failure. */
const minTimeAfterFailure = 10 * second;
const maxTimeAfterFailure = 30 * minute;

/** @typedef {{from: number, until: number}} Period */

export class Axis {
  /** @param {Period} period */
  constructor({ from, until }) {
    this.from = from;
    this.length = Math.max(until - from, second) * lengthWithMargin;
  }

  /**
   * Returns how far along the axis a time is, from 0 to 1. A time that is off the axis gives less or more.
   * @param {number} time
   * @returns {number}
   */
  fractionAt(time) {
    return (time - this.from) / this.length;
  }

  /**
   * @param {number} time
   * @returns {boolean}
   */
  contains(time) {
    const fraction = this.fractionAt(time);
    return fraction >= 0 && fraction <= 1;
  }

  /**
   * Returns evenly spaced times that are round in the browser's time zone.
   * @returns {{time: number, label: string}[]}
   */
  ticks() {
    const roundInterval = tickIntervals.find((candidate) => this.length / candidate <= maxTicks);
    const interval = roundInterval ?? this.length / maxTicks;
    const zoneOffset = new Date(this.from).getTimezoneOffset() * minute;
    const firstTick = Math.ceil((this.from - zoneOffset) / interval) * interval + zoneOffset;

    const ticks = [];
    for (let time = firstTick; this.fractionAt(time) < 1; time += interval) {
      const isMidnight = (time - zoneOffset) % day === 0;
      const label = isMidnight ? dayStartingAt(time) : formatTime(time, { seconds: interval < minute });
      ticks.push({ time, label });
    }
    return ticks;
  }
}

/**
 * Formats the date that begins at a tick. If daylight saving time begins or ends along the axis, the tick can be at
 * 23:00 of the day before, so the date is taken two hours later.
 * @param {number} midnight
 * @returns {string}
 */
function dayStartingAt(midnight) {
  return formatDate(midnight + 2 * hour);
}

/**
 * Returns the period from a task's creation to the last thing that happened to it, its pods or their nodes.
 * @param {TaskDetail} task
 * @returns {Period}
 */
export function wholeTaskPeriod(task) {
  const creations = [task, ...task.pods].map(({ createdAt }) => parseTime(createdAt));
  const from = Math.min(...knownTimes(creations), now());

  const ends = [...task.pods.map(podEnd), ...task.nodeTrouble.map(nodeTroubleStart), parseTime(task.finishedAt)];
  // The task's state decides this, not its pods': a pod on a lost node can stay for weeks after its task has ended.
  if (!hasEnded(task.state)) ends.push(now());
  const until = Math.max(from + second, ...knownTimes(ends));

  return { from, until };
}

/**
 * Returns the period around a task's first failure. It lasts until the last pod ended, within limits, and shows half as
 * much time before the failure as after it.
 * @param {TaskDetail} task
 * @param {number} failedAt
 * @returns {Period}
 */
export function periodAroundFailure(task, failedAt) {
  const lastPodEnd = Math.max(...knownTimes(task.pods.map(podEnd)));
  const timeAfter = clamp(lastPodEnd - failedAt, minTimeAfterFailure, maxTimeAfterFailure);

  const wholeTask = wholeTaskPeriod(task);
  return {
    from: Math.max(wholeTask.from, failedAt - timeAfter / 2),
    until: Math.min(wholeTask.until, failedAt + timeAfter),
  };
}

/**
 * @param {(number | undefined)[]} times
 * @returns {number[]}
 */
function knownTimes(times) {
  return times.filter((time) => time !== undefined);
}
