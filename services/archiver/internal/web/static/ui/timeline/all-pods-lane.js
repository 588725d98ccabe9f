// The lane that shows all the pods of a large task at once, each as a hairline. It is one SVG with a path for each
// phase, so that the number of elements does not grow with the number of pods.

/** @import {Pod, TaskDetail} from '../../lib/types.js' */
/** @import {Axis} from './axis.js' */
/** @import {Interval, Phase} from './phases.js' */
/** @import {PodRow} from './pod-rows.js' */
import { h } from '../../lib/dom.js';
import { formatCount, formatNumber } from '../../lib/format.js';
import { clamp } from '../../lib/math.js';
import { laneCells } from './lanes.js';
import { phases, podEnd, podIntervals } from './phases.js';
import { podOutcome } from './pod-lane.js';

/** The width of the SVG in its own units. Each row is one unit high, and CSS stretches the SVG over the track. */
const svgWidth = 1000;

const maxOutcomes = 8;

/**
 * @param {Axis} axis
 * @param {PodRow[]} rows from top to bottom
 * @param {TaskDetail} task
 * @returns {Element}
 */
export function allPodsLane(axis, rows, task) {
  const total = task.pods.length + (task.podsOmitted ?? 0);
  const order = task.pods.length === rows.length ? 'one line each, by rank' : 'one line for each rank';
  const drawn = task.podsOmitted ? `${formatNumber(task.pods.length)} are drawn, ` : '';
  const cells = laneCells({
    label: [h('strong', `All ${formatCount(total, 'pod')}`), h('span.muted', drawn, order)],
    track: hairlines(axis, rows),
    note: outcomeList(countOutcomes(rows, task)),
  });
  return h('div.lane.crowd', cells);
}

/**
 * @param {Axis} axis
 * @param {PodRow[]} rows
 * @returns {Element}
 */
function hairlines(axis, rows) {
  const intervals = rows.map(({ pods }) => pods.flatMap(podIntervals));
  const attributes = { viewBox: `0 0 ${svgWidth} ${rows.length}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' };
  return h('svg', attributes,
    phases.map((phase) => phasePath(axis, intervals, phase)),
    failuresPath(axis, rows.map((row) => row.pod)),
  );
}

/**
 * Draws a rectangle for each pod that went through a phase.
 * @param {Axis} axis
 * @param {Interval[][]} rows the intervals of each row
 * @param {Phase} phase
 * @returns {Element}
 */
function phasePath(axis, rows, phase) {
  const rectangles = rows.flatMap((intervals, row) => {
    const inPhase = intervals.filter((interval) => interval.phase === phase);
    return inPhase.map(({ from, until }) => {
      const left = xOf(axis, from);
      return `M${left} ${row}H${xOf(axis, until)}v1H${left}z`;
    });
  });
  return h(`path.${phase}`, { d: rectangles.join('') });
}

/**
 * Draws a dot where each failed pod ended. A dot is a line of no length, to which task.css gives round ends.
 * @param {Axis} axis
 * @param {Pod[]} pods one for each row
 * @returns {Element}
 */
function failuresPath(axis, pods) {
  const dots = pods.map((pod, row) => {
    const end = podEnd(pod);
    const hasDot = pod.state === 'failed' && end !== undefined && axis.contains(end);
    return hasDot ? `M${xOf(axis, end)} ${row + 0.5}h0` : '';
  });
  return h('path.failures', { d: dots.join('') });
}

/**
 * Returns a time's x coordinate in the SVG. A time that is off the axis is put at the nearer edge.
 * @param {Axis} axis
 * @param {number} time
 * @returns {string}
 */
function xOf(axis, time) {
  const x = svgWidth * clamp(axis.fractionAt(time), 0, 1);
  return x.toFixed(1);
}

/**
 * Counts the rows, and the pods that were too many to draw, by their outcomes.
 * @param {PodRow[]} rows
 * @param {TaskDetail} task
 * @returns {Map<string, number>}
 */
function countOutcomes(rows, { omittedOutcomes = [], podsOmitted, podCounts }) {
  /** @type {Map<string, number>} */
  const counts = new Map();
  /** @type {(outcome: string, count: number) => unknown} */
  const add = (outcome, count) => counts.set(outcome, (counts.get(outcome) ?? 0) + count);

  for (const { pod } of rows) add(podOutcome(pod), 1);
  for (const { pods, state, cause } of omittedOutcomes) {
    add(podOutcome({ state, cause, exitCode: cause?.exitCode }), pods);
  }

  // The API does not count the omitted pods of earlier runs. Those that failed were replaced, but not those that
  // succeeded, and the task has its own count of them.
  const succeeded = podOutcome({ state: 'succeeded' });
  const uncounted = (podCounts?.succeeded ?? 0) - (counts.get(succeeded) ?? 0);
  if (podsOmitted && uncounted > 0) add(succeeded, uncounted);
  return counts;
}

/**
 * Lists the most common outcomes, as in "980 Succeeded" and "20 Out of memory".
 * @param {Map<string, number>} counts
 * @returns {Element[]}
 */
function outcomeList(counts) {
  return [...counts]
    .map(([outcome, count]) => ({ outcome, count }))
    .sort((a, b) => b.count - a.count)
    .slice(0, maxOutcomes)
    .map(({ outcome, count }) => h('span', h('strong', formatNumber(count)), ' ', outcome));
}
