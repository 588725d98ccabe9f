// The details of one pod, which open under its row of the timeline, and the parts that the task's cause and
// its interruptions also use.

/** @import {Content} from '../lib/dom.js' */
/** @import {Cause, FocusPod, PodDetail, TaskDetail} from '../lib/types.js' */
import { get, isNotFound } from '../lib/api.js';
import { h, joinContent } from '../lib/dom.js';
import { formatDateTime, formatTime } from '../lib/format.js';
import { buildUrl, nodeUrl, readParam, withParams } from '../lib/links.js';
import { second } from '../lib/time.js';
import { causeName, faultDescriptions, isCrashLooping, rankName } from '../lib/words.js';
import { badge } from './badges.js';
import { definitionList } from './components.js';

/** How many lines of an error's message are shown with it, and how many more may follow in the same box. */
const linesOfMessage = 2;
const maxLinesAfterError = 6;

/**
 * Fetches the pod that the URL's `pod` parameter names, by its UID or its name, with its last lines. It need not be
 * among the pods that came with the task.
 * @param {TaskDetail} task
 * @param {URL} url
 * @returns {Promise<PodDetail | undefined>} undefined if the URL names none, or the task has no such pod on record
 */
export async function loadOpenPod(task, url) {
  const wanted = readParam(url, 'pod');
  if (!wanted) return undefined;

  const uid = task.pods.findLast(({ name }) => name === wanted)?.uid ?? wanted;
  try {
    /** @type {PodDetail} */
    const pod = await get(`pods/${encodeURIComponent(uid)}`);
    return pod.taskId === task.id ? pod : undefined;
  } catch (error) {
    if (isNotFound(error)) return undefined;
    throw error;
  }
}

/**
 * Stands in for the details of a pod that a link names, but that loadOpenPod did not find.
 * @returns {Element}
 */
export function missingPodDetails() {
  const text = 'This task has no such pod on record. It may be past its retention.';
  return h('div.pod', { 'data-key': 'details', 'data-opened-by': 'pod' }, h('p.muted', text));
}

/**
 * Draws a pod's state, its times and the log lines that were last captured from it.
 * @param {PodDetail} pod
 * @param {string} cluster
 * @param {Content} otherPodLinks links to the pods that it replaced and was replaced by
 * @returns {Element}
 */
export function podDetails(pod, cluster, otherPodLinks) {
  const log = pod.log?.data.log;
  const stateBadge = isCrashLooping(pod) ? badge('stuck', 'Crash loop') : badge(pod.state);

  return h('div.pod', { 'data-key': 'details', 'data-opened-by': 'pod' },
    h('p', h('strong', pod.name), ' ', stateBadge, ' ', pod.cause?.summary),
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
      ['In other runs', otherPodLinks],
    ]),
    log && logLines(log.lines, log.signature?.line),
  );
}

/**
 * Names a cause, as a link to all the tasks that have it, and says whose fault it seems to be.
 * @param {Cause} cause
 * @returns {Content}
 */
export function describeCause(cause) {
  const link = h('a', { href: buildUrl('/tasks', { cause: cause.code }) }, causeName(cause.code));
  return joinContent([link, faultDescriptions.get(cause.fault)], '. ');
}

/**
 * Returns a phrase such as "train-7, rank 7, on gpu-08, at 03:12:09". The pod's name opens its details.
 * @param {FocusPod} pod
 * @param {string} cluster
 * @param {URL} url
 * @returns {Content}
 */
export function describePod(pod, cluster, url) {
  const name = pod.uid ? h('a', { href: withParams(url, { pod: pod.uid, find: '' }) }, pod.name) : pod.name;
  const node = pod.node && ['on ', nodeLink(cluster, pod.node, pod.at)];
  // With a part, the time may be that of another pod's failure.
  const time = pod.at && !pod.part && `at ${formatTime(pod.at)}`;
  return joinContent([name, rankName(pod), node, time], ', ');
}

/**
 * Draws a link to a node's view. That marks the second before a pod ended, when the pod was still on the node.
 * @param {string} cluster
 * @param {string} name the node's name
 * @param {string | undefined} podEndedAt if it is not set, no time is marked
 * @returns {Element}
 */
function nodeLink(cluster, name, podEndedAt) {
  const justBefore = podEndedAt && new Date(Date.parse(podEndedAt) - second).toISOString();
  return h('a', { href: nodeUrl(cluster, name, { at: justBefore }) }, name);
}

/**
 * Draws a container's last log lines. A box starts scrolled to its end, so if much follows the error, such as a
 * launcher's summary, that gets a box of its own.
 * @param {string[]} lines
 * @param {string | undefined} signatureLine the line that matched a failure signature, which is highlighted
 * @returns {Content}
 */
export function logLines(lines, signatureLine) {
  /** @type {(line: string) => boolean} */
  const isError = (line) => Boolean(signatureLine && line.includes(signatureLine));
  const elements = lines.map((line) => h(isError(line) ? 'mark' : 'span', line, '\n'));

  const errorIndex = lines.findLastIndex(isError);
  const errorEnd = errorIndex + 1 + linesOfMessage;
  if (errorIndex < 0 || lines.length - errorEnd <= maxLinesAfterError) return logBox('pre.log', 'Log lines', elements);

  return [
    logBox('pre.log.error', 'Log lines up to the error', elements.slice(0, errorEnd)),
    logBox('pre.log.aftermath', 'Log lines after the error', elements.slice(errorEnd)),
  ];
}

/**
 * Draws a box that the keyboard can scroll.
 * @param {string} selector
 * @param {string} label
 * @param {Element[]} lines
 * @returns {Element}
 */
function logBox(selector, label, lines) {
  return h(selector, { tabindex: 0, role: 'group', 'aria-label': label }, h('code', lines));
}
