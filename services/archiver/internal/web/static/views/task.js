// One task: its cause, its timeline, and its last lines.

/** @import {List, StreamEvent, Story, TaskDetail, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, joined } from '../lib/dom.js';
import { clock, count, stamp } from '../lib/format.js';
import { changed, to } from '../lib/links.js';
import { causeName, rankOf } from '../lib/words.js';
import { duration, eventTable } from '../ui/lists.js';
import { lastLines, nodeLink } from '../ui/pod.js';
import { badge, lookOf } from '../ui/marks.js';
import { card, empty, facts } from '../ui/parts.js';
import { timeline } from '../ui/timeline.js';

const mostWarnings = 8;

const faults = new Map([
  ['user', 'Looks like the task’s own code or settings'],
  ['infrastructure', 'Looks like the infrastructure, not the task'],
]);

/** @type {View} */
export async function task(url) {
  const route = url.pathname.slice(1);
  /** @type {TaskDetail} */
  const detail = await get(route, { view: 'brief' });
  /** @type {List<StreamEvent> | false} */
  const captured = url.searchParams.has('pod') && (await get('events', { task: detail.id, type: 'taskwire.log.captured', limit: 200 }));
  const story = detail.story ?? { summary: detail.cause?.summary ?? '' };
  const warnings = [...Map.groupBy(detail.timeline.filter((e) => e.data.event).reverse(), ({ data: { event } }) => `${event?.reason} ${event?.message}`).values()];
  const allEvents = h('a', { href: to('/events', { task: detail.id }) }, 'Search all');

  return {
    title: `${detail.name} (${detail.state})`,
    content: [
      heading(detail),
      verdict(detail, story, url),
      timeline(detail, [...(captured ? captured.items : []), ...detail.logs], url),
      lastWords(detail, story),
      warnings.length > 0 && card('Warnings', allEvents, eventTable(warnings.slice(0, mostWarnings), false)),
      h('p.muted.ending', 'In a terminal: ', h('code', `taskwire why ${detail.id}`)),
    ],
  };
}

/** @param {TaskDetail} detail */
function heading(detail) {
  /** @param {'cluster' | 'namespace' | 'user' | 'kind'} name */
  const like = (name) => detail[name] && h('a.plain', { href: to('/tasks', { [name]: detail[name] }) }, detail[name]);
  return h('div.heading.task',
    h('div.title', h('h1', detail.name), badge(detail.state)),
    facts([
      ['Kind', like('kind')],
      ['Started by', detail.parent && `${detail.parent.kind} ${detail.parent.name}`],
      ['Cluster', like('cluster')],
      ['Namespace', like('namespace')],
      ['User', like('user')],
      ['Attempt', detail.attempt > 1 && detail.attempt],
      ['Created', detail.createdAt && stamp(detail.createdAt)],
      ['Duration', duration(detail)],
      ['Deleted', detail.deletedAt && stamp(detail.deletedAt)],
    ]));
}

/**
 * @param {TaskDetail} detail
 * @param {Story} story
 * @param {URL} url
 */
function verdict(detail, story, url) {
  const { cause, state } = detail;
  const { pod } = story;
  const tone = cause && state !== 'failed' ? 'warn' : lookOf(state).tone;
  /** @param {{summary: string}[] | undefined} all */
  const told = (all) => all?.map((each) => each.summary).join('; ');
  const said = cause?.message && !story.summary.includes(cause.message) && cause.message;
  return h(`section.card.verdict.${tone}`, { 'aria-label': 'Cause' },
    h('p.sentence', story.summary),
    facts([
      ['Cause', cause && joined([h('a', { href: to('/tasks', { cause: cause.code }) }, causeName(cause.code)), faults.get(cause.fault)], '. ')],
      [pod?.first ? 'First to fail' : 'Pod', pod && joined([
        h('a', { href: changed(url, { pod: pod.uid }) }, pod.name), rankOf(pod),
        pod.node && ['on ', nodeLink(detail.cluster, pod.node, pod.at)], pod.at && `at ${clock(pod.at)}`,
      ], ', ')],
      ['Then', told(story.followed)],
      ['Node', [told(story.nodes?.map((node) => node.cause)), story.nodesOmitted ? ` ${count(story.nodesOmitted, 'other node')} had trouble too.` : '']],
      ['Waited', told(story.waits)],
      ['Try', story.advice?.join(' ')],
      ['Message', said && h('code.said', { tabindex: 0 }, said)],
    ]));
}

/**
 * @param {TaskDetail} detail
 * @param {Story} story
 */
function lastWords(detail, { pod }) {
  if (pod?.lastLines) {
    const source = joined([pod.name, pod.container && `container ${pod.container}`, `from its ${pod.linesFrom}`], ' · ');
    return card('Last lines', h('span', source), lastLines(pod.lastLines, pod.signature?.line));
  }
  return detail.state === 'failed' && card('Last lines', '',
    empty('No last lines are on record.', 'They are kept when a container ends badly and the watcher can still read its log.'));
}
