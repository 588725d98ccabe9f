// A task's timeline. A large task is drawn whole as hairlines, above one page of labelled bars.

/** @import {Pod, StreamEvent, TaskDetail} from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { clock, count, instant, number } from '../lib/format.js';
import { changed, pick } from '../lib/links.js';
import { causeName, rankOf } from '../lib/words.js';
import { Axis, stretches } from './axis.js';
import { filtersOf } from './filters.js';
import { axisLane, crowdLane, nodeLanes, pin, podLane, warningLanes } from './lanes.js';
import { icon } from './marks.js';
import { card, empty } from './parts.js';
import { podDetails } from './pod.js';

/** A task with more pods than this is a crowd. */
const mostBars = 48;
const pageSize = 20;

/**
 * @param {TaskDetail} task
 * @param {StreamEvent[]} logs
 * @param {URL} url
 */
export function timeline(task, logs, url) {
  if (task.pods.length === 0 && task.podsOmitted) {
    return card('Timeline', '', empty(`Its ${count(task.podsOmitted, 'pod')} have passed their retention.`, 'A task’s cause and last lines are kept for longer than its pods.'));
  }
  if (task.pods.length === 0 && task.timeline.length === 0) return card('Timeline', '', empty('No pod of this task has been seen.'));

  const { zoom, pod: chosen } = pick(url, 'zoom', 'pod');
  const failedAt = instant(task.firstFailure?.at);
  const axis = new Axis(task, zoom ? failedAt : undefined);
  const first = task.pods.find((pod) => pod.uid === task.firstFailure?.uid);
  const pods = task.pods.toSorted((a, b) => a.attempt - b.attempt || (a.role ?? '').localeCompare(b.role ?? ''));
  const crowded = pods.length > mostBars;
  const { shown, controls } = crowded ? page(pods, first, url) : { shown: pods, controls: undefined };
  const tabs = failedAt !== undefined && [
    h('a.tab', { href: changed(url, { zoom: '' }), 'aria-current': !zoom && 'true' }, 'Whole task'),
    h('a.tab', { href: changed(url, { zoom: 'failure' }), 'aria-current': Boolean(zoom) && 'true' }, 'Around the failure'),
  ];
  const flag = failedAt !== undefined && pin(axis, failedAt, axis.at(failedAt) > 0.5 ? 'flag.late' : 'flag',
    h('span', `First failure: ${(first && rankOf(first)) || task.firstFailure?.pod}, ${clock(failedAt)}`));

  return card('Timeline', [legend(pods), tabs],
    h(flag ? 'div.timeline.flagged' : 'div.timeline',
      h('div.rules', axis.ticks().map(({ time }) => pin(axis, time, 'rule')), flag),
      axisLane(axis),
      h('div.context', nodeLanes(axis, task.nodeTrouble, first?.node), warningLanes(axis, task.timeline)),
      crowded && crowdLane(axis, pods),
      controls,
      shown.map((pod) => {
        const open = pod.uid === chosen;
        return [podLane(axis, pod, task, { href: changed(url, { pod: open ? '' : pod.uid }), open }), open && podDetails(pod, task.cluster, logs)];
      })),
    task.podsOmitted ? h('p.muted.omitted', `Not drawn: ${count(task.podsOmitted, 'pod')} more. Those with a cause are the last to be left out.`) : '');
}

/** @param {Pod[]} pods */
function legend(pods) {
  const troubled = pods.some((pod) => stretches(pod).some(({ phase }) => phase === 'troubled'));
  /** @type {(phase: string, name: string) => Element} */
  const key = (phase, name) => h('span', h('span.sample', h(`span.bar.${phase}`)), name);
  return h('span.keys', key('waiting', 'Waiting'), key('starting', 'Starting'), key('running', 'Running'), troubled && key('troubled', 'In trouble'),
    h('span', h('span.bad', icon('cross')), 'Failed'), h('span', h('span.good', icon('tick')), 'Succeeded'));
}

/**
 * Chooses a crowd's labelled bars: pods in trouble first, in the order in which it began.
 * @param {Pod[]} pods
 * @param {Pod | undefined} first
 * @param {URL} url
 */
function page(pods, first, url) {
  const words = pick(url, 'find').find.toLowerCase();
  /** @param {Pod} pod */
  const matches = (pod) => [pod.name, rankOf(pod), pod.node, pod.state, pod.cause && causeName(pod.cause.code)].some((text) => text?.toLowerCase().includes(words));
  /** @param {Pod} pod */
  const troubledAt = (pod) => (pod === first ? 0 : (instant(pod.cause?.at) ?? Number.MAX_SAFE_INTEGER));
  const found = pods.filter(matches).sort((a, b) => troubledAt(a) - troubledAt(b));
  const pages = Math.max(Math.ceil(found.length / pageSize), 1);
  const at = Math.min(Math.max(parseInt(pick(url, 'page').page, 10) || 1, 1), pages);
  const from = (at - 1) * pageSize;
  const shown = found.slice(from, from + pageSize);
  const f = filtersOf(url);
  return {
    shown,
    controls: h('div.choose',
      h('form.filters', f.search('Find a pod', 'Name, rank, node, state or cause', 'find')),
      h('span.muted', found.length === 0 ? 'No pod matches.' : `${number(from + 1)}–${number(from + shown.length)} of ${number(found.length)}, earliest trouble first`),
      at > 1 && h('a.earlier', { href: changed(url, { page: at - 1 }) }, '← Previous'),
      at < pages && h('a.later', { href: changed(url, { page: at + 1 }) }, 'Next →')),
  };
}
