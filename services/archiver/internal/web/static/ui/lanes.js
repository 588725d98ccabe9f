// The rows of a timeline. Each has a label, a track on the shared axis, and a note.

/** @import {Part} from '../lib/dom.js' */
/** @import {Pod, StreamEvent, TaskDetail} from '../lib/types.js' */
/** @import {Axis} from './axis.js' */
import { h, joined, share } from '../lib/dom.js';
import { clock, count, number, span } from '../lib/format.js';
import { capital, causeName, rankOf } from '../lib/words.js';
import { endOf, phases, stretches, troubleBegan } from './axis.js';
import { icon, lookOf } from './marks.js';

/** The most rows for nodes, and for kinds of warning. */
const mostLanes = 4;
const longName = 16;

/** @type {(label: Part, track: Part, note: Part) => Part} */
const cells = (label, track, note) => [h('span.label', label), h('span.track', track), h('span.note', note)];

/**
 * Something at one moment, unless that is off the axis.
 * @param {Axis} axis
 * @param {number} time
 * @param {string} classes
 * @param {Part[]} content
 */
export function pin(axis, time, classes, ...content) {
  const at = axis.at(time);
  return at >= 0 && at <= 1 && h(`span.${classes}`, { style: { left: share(at) } }, content);
}

/** @param {Axis} axis */
export function axisLane(axis) {
  return h('div.lane.axis', { 'aria-hidden': 'true' }, cells('', axis.ticks().map(({ time, label }) => pin(axis, time, 'tick', label)), ''));
}

/**
 * @param {Axis} axis
 * @param {StreamEvent[]} trouble
 * @param {string | undefined} first the node under the first failure
 */
export function nodeLanes(axis, trouble, first) {
  const ordered = trouble.toSorted((a, b) => Number(b.data.node?.name === first) - Number(a.data.node?.name === first));
  const groups = ordered.map((e) => [e]);
  if (groups.length > mostLanes) groups.push(groups.splice(mostLanes - 1).flat());
  return groups.map((group) => h('div.lane.node', cells(
    group.length > 1 ? count(group.length, 'other node') : `Node ${group[0].data.node?.name}`,
    group.map((e) => pin(axis, Math.max(troubleBegan(e), axis.from), 'mark.bad', { title: `${clock(troubleBegan(e))} ${e.data.cause?.summary}` }, icon('warning'))),
    [...new Set(group.map((e) => causeName(e.data.cause?.code ?? 'unknown')))].join(', '))));
}

/**
 * @param {Axis} axis
 * @param {StreamEvent[]} events
 */
export function warningLanes(axis, events) {
  /** @type {Map<string, StreamEvent[]>} */
  const byReason = new Map();
  for (const e of events.filter((each) => each.data.event)) {
    const reason = e.data.event?.reason ?? '';
    const name = byReason.has(reason) || byReason.size < mostLanes - 1 ? reason : 'Other warnings';
    byReason.set(name, [...(byReason.get(name) ?? []), e]);
  }
  return [...byReason].map(([name, group]) => h('div.lane.warning', cells(
    name,
    group.map((e) => pin(axis, Date.parse(e.time), 'diamond', { title: `${clock(e.time)} ${e.data.event?.object.name}: ${e.data.event?.message}` })),
    count(group.length, 'warning'))));
}

/** @param {Pod} pod */
function outcome(pod) {
  if (pod.cause?.code === 'exit_code' && pod.exitCode !== undefined) return `Exit code ${pod.exitCode}`;
  return pod.cause ? causeName(pod.cause.code) : capital(pod.state);
}

/**
 * A long name loses the start that all the task's pods share, not the end that tells them apart.
 * @param {Pod} pod
 * @param {TaskDetail} task
 */
function shortName({ name }, task) {
  return name.length > longName && name.startsWith(`${task.name}-`) ? `…${name.slice(task.name.length)}` : name;
}

/**
 * @param {Axis} axis
 * @param {Pod} pod
 * @param {TaskDetail} task
 * @param {{href: string, open: boolean}} link
 */
export function podLane(axis, pod, task, { href, open }) {
  const first = pod.uid === task.firstFailure?.uid;
  const life = stretches(pod).reverse();
  const end = endOf(pod);
  const { tone, shape } = lookOf(pod.state);
  const restarts = task.timeline.filter((e) => e.type === 'taskwire.pod.restarted' && e.data.pod?.uid === pod.uid);
  const told = life.map(({ phase, from, until }) => `${phase === 'troubled' ? 'in trouble' : phase} ${span(until - from)}`).join(', ');
  const note = joined([outcome(pod), pod.restarts ? count(pod.restarts, 'restart') : '', task.attempt > 1 && `attempt ${pod.attempt}`], ' · ');
  return h(first ? 'a.lane.first' : 'a.lane', { 'data-key': pod.uid, href, 'aria-expanded': String(open), title: `${pod.name}: ${told || pod.state}` }, cells(
    [h('span.who', rankOf(pod) || shortName(pod, task)), h('span.muted.wide', pod.node)],
    [
      life.map(({ phase, from, until }) => axis.at(until) > 0 && axis.at(from) < 1
        && h(`span.bar.${phase}`, { style: { left: share(axis.at(from)), right: share(1 - axis.at(until)) } })),
      restarts.map((e) => pin(axis, Date.parse(e.time), 'restart', { title: `Restarted at ${clock(e.time)}` })),
      end !== undefined && pin(axis, end, `mark.end.${tone}`, icon(shape)),
    ],
    [note, first && h('span.unseen', ', the first to fail')]));
}

/**
 * Every pod as a hairline, in a few paths however many there are.
 * @param {Axis} axis
 * @param {Pod[]} pods
 */
export function crowdLane(axis, pods) {
  /** @param {number} time */
  const x = (time) => (1000 * Math.min(Math.max(axis.at(time), 0), 1)).toFixed(1);
  const lives = pods.map(stretches);
  const bars = phases.map((phase) => h(`path.${phase}`, {
    d: lives.flatMap((life, y) => life.filter((each) => each.phase === phase).map(({ from, until }) => `M${x(from)} ${y}H${x(until)}v1H${x(from)}z`)).join(''),
  }));
  const failures = pods.map((pod, y) => {
    const end = endOf(pod);
    return pod.state === 'failed' && end !== undefined && Math.abs(axis.at(end) - 0.5) <= 0.5 ? `M${x(end)} ${y + 0.5}h0` : '';
  });
  /** @type {Map<string, number>} */
  const outcomes = new Map();
  pods.forEach((pod) => outcomes.set(outcome(pod), (outcomes.get(outcome(pod)) ?? 0) + 1));
  return h('div.lane.crowd', cells(
    [h('strong', `All ${count(pods.length, 'pod')}`), h('span.muted', 'one line each, by rank')],
    h('svg', { viewBox: `0 0 1000 ${pods.length}`, preserveAspectRatio: 'none', 'aria-hidden': 'true' }, bars, h('path.failures', { d: failures.join('') })),
    [...outcomes].sort((a, b) => b[1] - a[1]).slice(0, 8).map(([name, n]) => h('span', h('strong', number(n)), ' ', name))));
}
