// What is shown of one pod.

/** @import {Pod, StreamEvent} from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { stamp } from '../lib/format.js';
import { to } from '../lib/links.js';
import { rankOf } from '../lib/words.js';
import { badge } from './marks.js';
import { facts } from './parts.js';

/**
 * Leads to a node as it was at a time, with whatever else ran there.
 * @param {string} cluster
 * @param {string} name
 * @param {string | undefined} at
 */
export function nodeLink(cluster, name, at) {
  const justBefore = at && new Date(Date.parse(at) - 1000).toISOString();
  return h('a', { href: to('/nodes', { cluster, name, at: justBefore }) }, name);
}

/**
 * @param {string[]} lines
 * @param {string | undefined} telling the line that showed a known killer
 */
export function lastLines(lines, telling) {
  return h('pre.log', { tabindex: 0, role: 'group', 'aria-label': 'Log lines' },
    h('code', lines.map((line) => h(telling && line.includes(telling) ? 'mark' : 'span', line, '\n'))));
}

/**
 * @param {Pod} pod
 * @param {string} cluster
 * @param {StreamEvent[]} logs those of the task, oldest first
 */
export function podDetails(pod, cluster, logs) {
  const log = logs.findLast((e) => e.data.log?.podUid === pod.uid)?.data.log;
  /** @param {string | undefined} time */
  const at = (time) => time && stamp(time);
  return h('div.pod', { 'data-key': `details ${pod.uid}` },
    h('p', h('strong', pod.name), ' ', badge(pod.state), ' ', pod.cause?.summary),
    facts([
      ['Rank', rankOf(pod)],
      ['Node', pod.node && nodeLink(cluster, pod.node, pod.finishedAt)],
      ['Attempt', pod.attempt > 1 && pod.attempt],
      ['Created', at(pod.createdAt)],
      ['Scheduled', at(pod.scheduledAt)],
      ['Started', at(pod.startedAt)],
      ['Ended', at(pod.finishedAt)],
      ['Deleted', at(pod.deletedAt)],
      ['Exit code', pod.exitCode?.toString()],
      ['Restarts', pod.restarts],
    ]),
    log && lastLines(log.lines, log.signature?.line));
}
