// A node's timeline. From top to bottom it has the time axis, the node's state, a lane for each type of condition that
// it has reported, its incidents, and the time in which it ran tasks.

/** @import {Content} from '../../lib/dom.js' */
/** @import {ApiPeriod, NodeHistory} from '../../lib/node-types.js' */
/** @import {Period} from './axis.js' */
import { h } from '../../lib/dom.js';
import { formatCount, formatDateTime, formatDuration, formatRoughDuration } from '../../lib/format.js';
import { sum } from '../../lib/math.js';
import { now, parseTime } from '../../lib/time.js';
import { causeName, stateName } from '../../lib/words.js';
import { icon } from '../badges.js';
import { card, emptyState } from '../components.js';
import { Axis } from './axis.js';
import { axisLane, flagAt, laneCells, placeAlong, placeAt } from './lanes.js';

/** The states that a node can be in. Each is also a class in node.css. */
const nodeStates = ['ready', 'cordoned', 'notready', 'deleted'];

/**
 * @param {NodeHistory} history
 * @param {number | undefined} markedTime a time to draw a line at, such as that of a pod's failure
 * @returns {Element}
 */
export function nodeTimelineCard(history, markedTime) {
  const title = 'Timeline';
  const starts = [
    ...[...history.states, ...history.conditions, ...history.tasks].map(({ from }) => Date.parse(from)),
    ...history.incidents.map(({ at }) => Date.parse(at)),
  ];
  if (starts.length === 0) return card({ title }, emptyState('Nothing is on record for this time.'));

  // The axis leaves out the part of the window before anything is known.
  const from = Math.max(Date.parse(history.since), Math.min(...starts));
  const axis = new Axis({ from, until: Date.parse(history.until) });
  const gridLines = axis.ticks().map(({ time }) => placeAt(axis, time, 'span.rule'));
  const flag = markedTime !== undefined && flagAt(axis, markedTime, formatDateTime(markedTime));

  return card({ title, aside: legend(history) },
    h(flag ? 'div.timeline.of-node.flagged' : 'div.timeline.of-node',
      h('div.rules', gridLines, flag),
      axisLane(axis),
      stateLane(axis, history),
      conditionLanes(axis, history),
      incidentLane(axis, history),
      taskLane(axis, history),
    ),
  );
}

/**
 * @param {Axis} axis
 * @param {NodeHistory} history
 * @returns {Content}
 */
function stateLane(axis, { states }) {
  if (states.length === 0) return null;

  const track = states.map((period) => {
    const selector = nodeStates.includes(period.state) ? `span.bar.${period.state}` : 'span.bar';
    return bar(axis, period, selector, [stateName(period.state), period.summary]);
  });
  const downtimes = states.filter(({ state }) => state === 'notready').map(toPeriod);
  const downtime = sum(downtimes.map(({ from, until }) => until - Math.max(from, axis.from)));
  const note = downtime > 0 && `${formatRoughDuration(downtime)} not ready`;
  return h('div.lane.states', laneCells({ label: 'State', track, note }));
}

/**
 * @param {Axis} axis
 * @param {NodeHistory} history
 * @returns {Element[]}
 */
function conditionLanes(axis, { conditions }) {
  const byType = Map.groupBy(conditions, ({ type }) => type);
  return [...byType].map(([type, periods]) => {
    const label = h('span', { title: type }, causeName(type));
    const track = periods.map((period) => bar(axis, period, 'span.bar.condition', [period.summary]));
    const note = periods.some(({ until }) => !until) ? 'until now' : formatCount(periods.length, 'time');
    return h('div.lane.conditions', { 'data-key': type }, laneCells({ label, track, note }));
  });
}

/**
 * Marks when each incident began. One that began before the axis is marked at its start.
 * @param {Axis} axis
 * @param {NodeHistory} history
 * @returns {Element}
 */
function incidentLane(axis, { incidents }) {
  const track = incidents.map(({ at, summary }) => {
    const title = `${formatDateTime(at)}: ${summary}`;
    return placeAt(axis, Math.max(Date.parse(at), axis.from), 'span.mark.bad', { title }, icon('warning'));
  });
  const note = incidents.length > 0 ? formatCount(incidents.length, 'incident') : 'none';
  return h('div.lane.incidents', laneCells({ label: 'Incidents', track, note }));
}

/**
 * @param {Axis} axis
 * @param {NodeHistory} history
 * @returns {Element}
 */
function taskLane(axis, { tasks, tasksTruncated }) {
  const track = tasks.map((task) => bar(axis, task, 'span.bar.running', [task.name]));
  const note = tasksTruncated ? `only the latest ${tasks.length}` : formatCount(tasks.length, 'task');
  return h('div.lane.tasks', laneCells({ label: 'Tasks', track, note }));
}

/**
 * Draws a bar that says on hover what it is, and when.
 * @param {Axis} axis
 * @param {ApiPeriod} period
 * @param {string} selector
 * @param {(string | undefined)[]} texts
 * @returns {Content}
 */
function bar(axis, period, selector, texts) {
  const times = toPeriod(period);
  const length = period.until ? `for ${formatDuration(times.until - times.from)}` : 'until now';
  const title = [`${formatDateTime(period.from)}, ${length}`, ...texts].filter(Boolean).join(': ');
  return placeAlong(axis, times, selector, { title });
}

/**
 * @param {ApiPeriod} period
 * @returns {Period}
 */
function toPeriod({ from, until }) {
  return { from: Date.parse(from), until: parseTime(until) ?? now() };
}

/**
 * Explains the bars of the states that the node has been in.
 * @param {NodeHistory} history
 * @returns {Element}
 */
function legend({ states }) {
  const shown = nodeStates.filter((name) => states.some(({ state }) => state === name));
  return h('span.keys', shown.map((state) => h('span', h('span.sample', h(`span.bar.${state}`)), stateName(state))));
}
