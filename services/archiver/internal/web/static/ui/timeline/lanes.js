// A lane is one row of the timeline: a label, a track along the shared axis, and a note. This file has the parts of any
// lane, and the lanes above the pods: the axis, interruptions, trouble on nodes, and Kubernetes warnings.

/** @import {Content} from '../../lib/dom.js' */
/** @import {Interruption, StreamEvent} from '../../lib/types.js' */
/** @import {Axis, Period} from './axis.js' */
import { cssPercent, h } from '../../lib/dom.js';
import { formatCount, formatDateTime, formatTime } from '../../lib/format.js';
import { nodeUrl } from '../../lib/links.js';
import { causeName } from '../../lib/words.js';
import { icon } from '../badges.js';
import { isOpen } from '../interruptions.js';
import { nodeTroubleStart } from './phases.js';

/** The most lanes for nodes, and the most for warnings. The last lane takes all that do not fit. */
const maxLanes = 4;

/** A node's name is shortened if it has more characters than this. */
const maxNodeNameLength = 16;

/**
 * Shortens a cloud's name for a node to the part that tells it from the others. It drops the domain, and then the
 * start: "gke-prod-a100-pool-3f9c2d1e-x7k2.c.acme.internal" becomes "…l-3f9c2d1e-x7k2".
 * @param {string} name
 * @returns {string}
 */
export function shortNodeName(name) {
  if (name.length <= maxNodeNameLength) return name;

  const host = name.replace(/\.[a-z].*/, '');
  return host.length <= maxNodeNameLength ? host : `…${host.slice(1 - maxNodeNameLength)}`;
}

/**
 * Draws the three cells of a lane.
 * @param {{label?: Content, track: Content, note?: Content}} cells
 * @returns {Content}
 */
export function laneCells({ label, track, note }) {
  return [h('span.label', label), h('span.track', track), h('span.note', note)];
}

/**
 * Places an element on a track at a time.
 * @param {Axis} axis
 * @param {number} time
 * @param {string} selector as for h()
 * @param {Content[]} content as for h()
 * @returns {Element | null} null if the time is off the axis
 */
export function placeAt(axis, time, selector, ...content) {
  if (!axis.contains(time)) return null;
  return h(selector, { style: { left: cssPercent(axis.fractionAt(time)) } }, content);
}

/**
 * Places an element along a track for a period.
 * @param {Axis} axis
 * @param {Period} period
 * @param {string} selector as for h()
 * @param {Content[]} content as for h()
 * @returns {Element | null} null if the whole period is off the axis
 */
export function placeAlong(axis, { from, until }, selector, ...content) {
  const start = axis.fractionAt(from);
  const end = axis.fractionAt(until);
  if (end < 0 || start > 1) return null;
  return h(selector, { style: { left: cssPercent(start), right: cssPercent(1 - end) } }, content);
}

/**
 * Draws a labelled vertical line through all lanes. It belongs among the grid lines.
 * @param {Axis} axis
 * @param {number} time
 * @param {Content} text
 * @returns {Element | null} null if the time is off the axis
 */
export function flagAt(axis, time, text) {
  const label = h('span', { style: { '--along': cssPercent(axis.fractionAt(time)) } }, text);
  const isInRightHalf = axis.fractionAt(time) > 0.5; // The label then goes to the left of the line.
  return placeAt(axis, time, isInRightHalf ? 'span.flag.late' : 'span.flag', label);
}

/**
 * Draws the labels of the axis.
 * @param {Axis} axis
 * @returns {Element}
 */
export function axisLane(axis) {
  const labels = axis.ticks().map(({ time, label }) => placeAt(axis, time, 'span.tick', label));
  return h('div.lane.axis', { 'aria-hidden': 'true' }, laneCells({ track: labels }));
}

/**
 * Draws a mark for each interruption, as wide as the time that the task was down.
 * @param {Axis} axis
 * @param {Interruption[]} interruptions
 * @param {URL} url
 * @returns {Content}
 */
export function interruptionsLane(axis, interruptions, url) {
  if (interruptions.length === 0) return null;

  const track = interruptions.map((interruption) => {
    const { number, cause, at, resumedAt } = interruption;
    const period = { from: Date.parse(at), until: Date.parse(resumedAt ?? at) };
    const selector = isOpen(interruption, url) ? 'span.downtime.chosen' : 'span.downtime';
    return placeAlong(axis, period, selector, { title: `#${number}, ${formatDateTime(at)}: ${cause.summary}` });
  });
  const note = formatCount(interruptions.length, 'time');
  return h('div.lane.interrupted', laneCells({ label: 'Interrupted', track, note }));
}

/**
 * Draws a lane for each of the task's nodes that had trouble.
 * @param {Axis} axis
 * @param {StreamEvent[]} events
 * @param {string | undefined} blamedNode the node of the pod that is blamed, which gets the top lane
 * @returns {Element[]}
 */
export function nodeLanes(axis, events, blamedNode) {
  const ordered = [
    ...events.filter((event) => event.data.node?.name === blamedNode),
    ...events.filter((event) => event.data.node?.name !== blamedNode),
  ];
  const byNode = [...Map.groupBy(ordered, (event) => event.data.node?.name).values()];

  const lanes = byNode.slice(0, maxLanes - 1).map((ofNode) => nodeLane(axis, ofNode));
  const rest = byNode.slice(maxLanes - 1).flat();
  if (rest.length > 0) lanes.push(nodeLane(axis, rest));
  return lanes;
}

/**
 * @param {Axis} axis
 * @param {StreamEvent[]} events one node's events, or those of all the nodes that share the last lane
 * @returns {Element}
 */
function nodeLane(axis, events) {
  const names = [...new Set(events.map((event) => event.data.node?.name ?? ''))];
  const text = names.length > 1 ? formatCount(names.length, 'other node') : `Node ${shortNodeName(names[0])}`;
  const href = names.length === 1 && nodeUrl(events[0].data.cluster, names[0]);
  const label = h(href ? 'a' : 'span', { href, title: names.join(', ') }, text);
  const track = events.map((event) => nodeTroubleIcon(axis, event));
  const causes = new Set(events.map((event) => causeName(event.data.cause?.code ?? 'unknown')));
  return h('div.lane.node', laneCells({ label, track, note: [...causes].join(', ') }));
}

/**
 * Marks when a node's trouble began. Trouble that began before the axis is marked at its start.
 * @param {Axis} axis
 * @param {StreamEvent} event
 * @returns {Content}
 */
function nodeTroubleIcon(axis, event) {
  const start = nodeTroubleStart(event);
  const title = `${formatTime(start)} ${event.data.cause?.summary}`;
  return placeAt(axis, Math.max(start, axis.from), 'span.mark.bad', { title }, icon('warning'));
}

/**
 * Draws a lane for each reason among a task's Kubernetes Events, such as FailedScheduling.
 * @param {Axis} axis
 * @param {StreamEvent[]} taskEvents the task's events of all kinds
 * @returns {Element[]}
 */
export function warningLanes(axis, taskEvents) {
  const warnings = taskEvents.filter((event) => event.data.event);
  const reasonsWithOwnLane = [...new Set(warnings.map(reasonOf))].slice(0, maxLanes - 1);

  const byLabel = Map.groupBy(warnings, (warning) => {
    const reason = reasonOf(warning);
    return reasonsWithOwnLane.includes(reason) ? reason : 'Other warnings';
  });
  return [...byLabel].map(([label, group]) => warningLane(axis, label, group));
}

/**
 * @param {StreamEvent} warning
 * @returns {string}
 */
function reasonOf(warning) {
  return warning.data.event?.reason ?? '';
}

/**
 * @param {Axis} axis
 * @param {string} label
 * @param {StreamEvent[]} warnings
 * @returns {Element}
 */
function warningLane(axis, label, warnings) {
  const track = warnings.map(({ time, data }) => {
    const title = `${formatTime(time)} ${data.event?.object.name}: ${data.event?.message}`;
    return placeAt(axis, Date.parse(time), 'span.diamond', { title });
  });
  return h('div.lane.warning', laneCells({ label, track, note: formatCount(warnings.length, 'warning') }));
}
