// The details of one pod, which open under its row of the timeline, and two parts that the task's view also uses.

/** @import {Pod, StreamEvent} from '../lib/types.js' */
import { h } from '../lib/dom.js';
import { formatDateTime } from '../lib/format.js';
import { buildUrl } from '../lib/links.js';
import { second } from '../lib/time.js';
import { rankName } from '../lib/words.js';
import { badge } from './badges.js';
import { definitionList } from './components.js';

/**
 * Draws a pod's state, its times and the log lines that were last captured from it.
 * @param {Pod} pod
 * @param {string} cluster
 * @param {StreamEvent[]} logEvents the log.captured events of its whole task, the oldest first
 * @returns {Element}
 */
export function podDetails(pod, cluster, logEvents) {
  const log = logEvents.findLast((event) => event.data.log?.podUid === pod.uid)?.data.log;

  return h('div.pod', { 'data-key': `details ${pod.uid}` },
    h('p', h('strong', pod.name), ' ', badge(pod.state), ' ', pod.cause?.summary),
    definitionList([
      ['Rank', rankName(pod)],
      ['Node', pod.node && nodeLink(cluster, pod.node, pod.finishedAt)],
      ['Attempt', pod.attempt > 1 && pod.attempt],
      ['Created', pod.createdAt && formatDateTime(pod.createdAt)],
      ['Scheduled', pod.scheduledAt && formatDateTime(pod.scheduledAt)],
      ['Started', pod.startedAt && formatDateTime(pod.startedAt)],
      ['Ended', pod.finishedAt && formatDateTime(pod.finishedAt)],
      ['Deleted', pod.deletedAt && formatDateTime(pod.deletedAt)],
      ['Exit code', pod.exitCode?.toString()], // As a number, 0 would be left out.
      ['Restarts', pod.restarts],
    ]),
    log && logLines(log.lines, log.signature?.line),
  );
}

/**
 * Draws a link to a node as it was a second before a pod ended, when that pod and its neighbours were still on it.
 * @param {string} cluster
 * @param {string} name the node's name
 * @param {string | undefined} podEndedAt if it is not set, the link leads to the node as it is now
 * @returns {Element}
 */
export function nodeLink(cluster, name, podEndedAt) {
  const justBefore = podEndedAt && new Date(Date.parse(podEndedAt) - second).toISOString();
  return h('a', { href: buildUrl('/nodes', { cluster, name, at: justBefore }) }, name);
}

/**
 * Draws a container's last log lines, in a box that the keyboard can scroll.
 * @param {string[]} lines
 * @param {string | undefined} signatureLine the line that matched a failure signature, which is highlighted
 * @returns {Element}
 */
export function logLines(lines, signatureLine) {
  const elements = lines.map((line) => {
    const isHighlighted = signatureLine && line.includes(signatureLine);
    return h(isHighlighted ? 'mark' : 'span', line, '\n');
  });
  return h('pre.log', { tabindex: 0, role: 'group', 'aria-label': 'Log lines' }, h('code', elements));
}
