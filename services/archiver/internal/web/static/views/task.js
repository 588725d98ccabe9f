// The view at /tasks/ID: one task's cause, timeline, last log lines, interruptions and warnings.

/** @import {Content} from '../lib/dom.js' */
/** @import {Cause, Explanation, FocusPod, TaskDetail, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, joinContent } from '../lib/dom.js';
import { formatCount, formatDateTime } from '../lib/format.js';
import { buildUrl } from '../lib/links.js';
import { hasEnded, partNames } from '../lib/words.js';
import { badge, stateStyle } from '../ui/badges.js';
import { card, definitionList, emptyState } from '../ui/components.js';
import { groupedEventTable } from '../ui/event-table.js';
import { interruptionsCard, loadOpenInterruption } from '../ui/interruptions.js';
import { linkNodeName } from '../ui/node-links.js';
import { describeCause, describePod, loadOpenPod, logLines } from '../ui/pod.js';
import { taskDuration } from '../ui/task-list.js';
import { timelineCard } from '../ui/timeline/timeline.js';

const maxWarningRows = 8;

/** @type {View} */
export async function taskView(url) {
  const route = url.pathname.slice(1); // "tasks/ID", as in the API.
  /** @type {TaskDetail} */
  const task = await get(route, { view: 'brief' });
  const [openPod, openInterruption] = await Promise.all([loadOpenPod(task, url), loadOpenInterruption(task, url)]);
  const explanation = task.story ?? { summary: task.cause?.summary ?? '' };

  return {
    title: `${task.name} (${task.state})`,
    clusters: hasEnded(task.state) ? [] : [task.cluster],
    content: [
      heading(task),
      causeCard(task, explanation, url),
      timelineCard(task, openPod, url),
      lastLinesCard(task, explanation.pod),
      interruptionsCard(task, openInterruption, url),
      warningsCard(task),
      h('p.muted.ending', 'In a terminal: ', h('code', `taskwire why ${task.id}`)),
    ],
  };
}

/**
 * @param {TaskDetail} task
 * @returns {Element}
 */
function heading(task) {
  return h('div.heading.task',
    h('div.title', h('h1', task.name), badge(task.state)),
    definitionList([
      ['Kind', similarTasksLink(task, 'kind')],
      ['Started by', task.parent && `${task.parent.kind} ${task.parent.name}`],
      ['Cluster', similarTasksLink(task, 'cluster')],
      ['Namespace', similarTasksLink(task, 'namespace')],
      ['User', similarTasksLink(task, 'user')],
      ['Attempt', task.attempt > 1 && task.attempt],
      ['Created', task.createdAt && formatDateTime(task.createdAt)],
      ['Duration', taskDuration(task)],
      ['Deleted', task.deletedAt && formatDateTime(task.deletedAt)],
    ]),
  );
}

/**
 * Shows one field of a task as a link to all the tasks that have the same value.
 * @param {TaskDetail} task
 * @param {'cluster' | 'namespace' | 'user' | 'kind'} field
 * @returns {Content}
 */
function similarTasksLink(task, field) {
  const value = task[field];
  return value && h('a.plain', { href: buildUrl('/tasks', { [field]: value }) }, value);
}

/**
 * Draws the card that says what happened to the task, and why.
 * @param {TaskDetail} task
 * @param {Explanation} explanation
 * @param {URL} url
 * @returns {Element}
 */
function causeCard(task, explanation, url) {
  const { cause } = task;
  const { pod } = explanation;
  const hasCauseWithoutFailing = cause && task.state !== 'failed';
  const tone = hasCauseWithoutFailing ? 'warn' : stateStyle(task.state).tone;

  return h(`section.card.verdict.${tone}`, { 'aria-label': 'Cause' },
    h('p.sentence', explanation.summary),
    definitionList([
      ['Cause', cause && describeCause(cause)],
      [podLabel(pod), pod && describePod(pod, task.cluster, url)],
      ['Then', describeOtherPods(explanation)],
      ['Node', describeNodeTrouble(explanation, task.cluster)],
      ['Interrupted', interruptionsLink(task)],
      ['Waited', joinSummaries(explanation.waits)],
      ['Try', explanation.advice?.join(' ')],
      ['Note', explanation.notes?.join(' ')],
      ['Message', originalMessage(cause, explanation)],
    ]),
  );
}

/**
 * @param {FocusPod | undefined} pod
 * @returns {string}
 */
function podLabel(pod) {
  if (pod?.first) return 'First to fail';
  return partNames.get(pod?.part ?? '') ?? 'Pod';
}

/**
 * Says how often the task was interrupted, as a link to the list further down.
 * @param {TaskDetail} task
 * @returns {Content}
 */
function interruptionsLink({ interruptionCount }) {
  if (!interruptionCount) return null;
  return h('a', { href: '#interruptions' }, formatCount(interruptionCount, 'time'));
}

/**
 * @param {Explanation} explanation
 * @returns {Content}
 */
function describeOtherPods({ followed, podsOmitted }) {
  const uncounted = podsOmitted ? `not counting ${formatCount(podsOmitted, 'more pod')}` : '';
  return joinContent([joinSummaries(followed), uncounted], '; ');
}

/**
 * @param {Explanation} explanation
 * @param {string} cluster
 * @returns {Content}
 */
function describeNodeTrouble({ nodes, nodesOmitted }, cluster) {
  const troubles = nodes?.map(({ name, cause }) => linkNodeName(cause.summary, cluster, name));
  const others = nodesOmitted ? ` ${formatCount(nodesOmitted, 'other node')} had trouble too.` : '';
  return [troubles && joinContent(troubles, ' '), others];
}

/**
 * @param {{summary: string}[] | undefined} items
 * @returns {string | undefined}
 */
function joinSummaries(items) {
  return items?.map((item) => item.summary).join('; ');
}

/**
 * Shows what Kubernetes or the container said, unless the summary already quotes it.
 * @param {Cause | undefined} cause
 * @param {Explanation} explanation
 * @returns {Content}
 */
function originalMessage(cause, explanation) {
  if (!cause?.message || explanation.summary.includes(cause.message)) return null;
  return h('code.said', { tabindex: 0 }, cause.message);
}

/**
 * Shows the last log lines of the pod that explains the task. For a failed task with none, it says why that can be.
 * @param {TaskDetail} task
 * @param {FocusPod | undefined} pod
 * @returns {Content}
 */
function lastLinesCard(task, pod) {
  const title = 'Last lines';
  if (pod?.lastLines) {
    const container = pod.container && `container ${pod.container}`;
    const source = joinContent([pod.name, container, `from its ${pod.linesFrom}`], ' · ');
    return card({ title, aside: h('span', source) }, logLines(pod.lastLines, pod.signature?.line));
  }

  if (task.state !== 'failed') return null;
  const hint = 'They are kept when a container ends badly and the watcher can still read its log.';
  return card({ title }, emptyState('No last lines are on record.', hint));
}

/**
 * Shows the task's latest Kubernetes Events, if it has any.
 * @param {TaskDetail} task
 * @returns {Content}
 */
function warningsCard(task) {
  const warnings = task.timeline.filter((event) => event.data.event);
  if (warnings.length === 0) return null;

  const searchLink = h('a', { href: buildUrl('/events', { task: task.id }) }, 'Search all');
  return card({ title: 'Warnings', aside: searchLink }, groupedEventTable(warnings, maxWarningRows));
}
