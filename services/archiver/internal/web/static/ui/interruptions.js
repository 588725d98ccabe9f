// The card that lists a task's interruptions: their number by cause, and one page of rows, the latest first.
//
// The URL's `interruption` parameter is the number of the one that is open, and `interruptionPage` is the page.

/** @import {Content} from '../lib/dom.js' */
/** @import {Cause, Interruption, InterruptionDetail, TaskDetail} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { podIsExample } from '../lib/blame.js';
import { h, joinContent } from '../lib/dom.js';
import { formatDateTime, formatDuration, formatNumber } from '../lib/format.js';
import { readParam, withParams } from '../lib/links.js';
import { clamp } from '../lib/math.js';
import { causeName, rankName } from '../lib/words.js';
import { card, definitionList } from './components.js';
import { describeCause, describePod, logLines } from './pod.js';

const pageSize = 10;

/** The message of a cause with one of these codes is the container's termination message. */
const causesThatQuoteTheContainer = new Set(['exit_code', 'oom_killed']);

/**
 * Fetches the pod and the last lines of the interruption that the URL names, if the task has it.
 * @param {TaskDetail} task
 * @param {URL} url
 * @returns {Promise<InterruptionDetail | undefined>}
 */
export async function loadOpenInterruption(task, url) {
  const open = task.interruptions.find((interruption) => isOpen(interruption, url));
  return open && get(`tasks/${encodeURIComponent(task.id)}/interruptions/${open.number}`);
}

/**
 * @param {Interruption} interruption
 * @param {URL} url
 * @returns {boolean}
 */
export function isOpen(interruption, url) {
  return String(interruption.number) === readParam(url, 'interruption');
}

/**
 * @param {TaskDetail} task
 * @param {InterruptionDetail | undefined} open
 * @param {URL} url
 * @returns {Content}
 */
export function interruptionsCard(task, open, url) {
  if (task.interruptions.length === 0) return null;

  const page = choosePage(task.interruptions.toReversed(), url);
  const rows = page.interruptions.map((interruption) => {
    const details = open?.number === interruption.number && interruptionDetails(open, task.cluster, url);
    return h('li', { 'data-key': interruption.number }, interruptionRow(interruption, page, url), details);
  });
  return card({ title: 'Interruptions', aside: pageControls(page, task, url) },
    h('p.tally', { id: 'interruptions' }, countsByCause(task.interruptions)),
    h('ul.interruptions', rows),
  );
}

/** @typedef {{interruptions: Interruption[], number: number, pageCount: number}} InterruptionPage */

/**
 * Returns the page that has the open interruption, so that it stays in view when new ones push it down. If none is
 * open, it returns the page that the URL asks for.
 * @param {Interruption[]} latestFirst
 * @param {URL} url
 * @returns {InterruptionPage}
 */
function choosePage(latestFirst, url) {
  const pageCount = Math.ceil(latestFirst.length / pageSize);
  const openIndex = latestFirst.findIndex((interruption) => isOpen(interruption, url));
  const requestedPage = parseInt(readParam(url, 'interruptionPage'), 10) || 1;
  const number = openIndex >= 0 ? Math.floor(openIndex / pageSize) + 1 : clamp(requestedPage, 1, pageCount);

  const offset = (number - 1) * pageSize;
  return { interruptions: latestFirst.slice(offset, offset + pageSize), number, pageCount };
}

/**
 * Says which interruptions are shown, beside the links to the next page in each direction.
 * @param {InterruptionPage} page
 * @param {TaskDetail} task
 * @param {URL} url
 * @returns {Content}
 */
function pageControls({ interruptions, number, pageCount }, task, url) {
  if (pageCount === 1) return null;

  const latest = interruptions[0].number;
  const earliest = interruptions[interruptions.length - 1].number;
  const total = formatNumber(task.interruptionCount ?? task.interruptions.length);
  const laterPage = withParams(url, { interruption: '', interruptionPage: number - 1 });
  const earlierPage = withParams(url, { interruption: '', interruptionPage: number + 1 });
  return [
    h('span', `#${latest} to #${earliest} of ${total}`),
    number > 1 && h('a.later', { href: laterPage }, '← Later'),
    number < pageCount && h('a.earlier', { href: earlierPage }, 'Earlier →'),
  ];
}

/**
 * Lists the causes, the most common first, as in "12 Node lost, down for 3 h 5 min".
 * @param {Interruption[]} interruptions
 * @returns {Element[]}
 */
function countsByCause(interruptions) {
  const groups = [...Map.groupBy(interruptions, ({ cause }) => cause.code)];
  groups.sort(([, a], [, b]) => b.length - a.length);

  return groups.map(([code, group]) => {
    const total = group.reduce((sum, interruption) => sum + downtime(interruption), 0);
    const down = total > 0 && h('span.muted', `, down for ${formatDuration(total)}`);
    return h('span', h('strong', formatNumber(group.length)), ' ', causeName(code), down);
  });
}

/**
 * @param {Interruption} interruption
 * @returns {number} 0 if the task has not resumed
 */
function downtime({ at, resumedAt }) {
  return resumedAt ? Date.parse(resumedAt) - Date.parse(at) : 0;
}

/**
 * Draws an interruption's row. The whole row is a link that opens or closes its details.
 * @param {Interruption} interruption
 * @param {InterruptionPage} page
 * @param {URL} url
 * @returns {Element}
 */
function interruptionRow(interruption, page, url) {
  const { number, cause, at, resumedAt } = interruption;
  const expanded = isOpen(interruption, url);
  const href = withParams(url, expanded
    ? { interruption: '', interruptionPage: page.number }
    : { interruption: number, interruptionPage: '' });

  return h('a.interruption', { href, 'aria-expanded': String(expanded) },
    h('span.muted', `#${number}`),
    h('time', { datetime: at }, formatDateTime(at)),
    h('strong', causeName(cause.code)),
    h('span.wide', placeOf(cause)),
    h('span.wide.muted', cause.summary),
    h('span.wide.num', resumedAt ? `down for ${formatDuration(downtime(interruption))}` : 'not resumed'),
  );
}

/**
 * Says where a cause struck, as in "rank 3 on gpu-04".
 * @param {Cause} cause
 * @returns {Content}
 */
function placeOf(cause) {
  if (podIsExample(cause)) return 'no pod is blamed';
  return joinContent([rankName(cause) || cause.pod, cause.node], ' on ');
}

/**
 * Draws an interruption's own cause, the pod that it names, and that pod's last lines.
 * @param {InterruptionDetail} detail
 * @param {string} cluster
 * @param {URL} url
 * @returns {Element}
 */
function interruptionDetails(detail, cluster, url) {
  const { cause, pod, resumedAt } = detail;
  const isExample = podIsExample(cause);
  const place = isExample ? {} : { role: pod?.role, rank: cause.rank, node: cause.node, at: cause.at };
  const namedPod = cause.pod && { uid: pod?.uid, name: cause.pod, ...place };
  const log = detail.log?.data.log;
  const messageIsLastLines = causesThatQuoteTheContainer.has(cause.code);
  const lines = log?.lines ?? (messageIsLastLines ? cause.message?.trim().split('\n') : undefined);
  const hasOtherMessage = cause.message && !messageIsLastLines && !cause.summary.includes(cause.message);

  return h('div.pod', { 'data-opened-by': 'interruption' },
    h('p', h('strong', cause.summary)),
    definitionList([
      ['Cause', describeCause(cause)],
      [isExample ? 'For example' : 'Began with', namedPod && describePod(namedPod, cluster, url)],
      ['Resumed', resumedAt && formatDateTime(resumedAt)],
      ['Message', hasOtherMessage && h('code.said', { tabindex: 0 }, cause.message)],
    ]),
    lines ? logLines(lines, log?.signature?.line) : namedPod && h('p.muted', 'No last lines are on record.'),
  );
}
