// The view at /tasks: a table of tasks, with a search and filters.

/** @import {Content} from '../lib/dom.js' */
/** @import {List, Task, View} from '../lib/types.js' */
/** @import {Option} from '../ui/filters.js' */
import { get } from '../lib/api.js';
import { h, joinContent } from '../lib/dom.js';
import { formatCount, formatNumber } from '../lib/format.js';
import { periodStart, readParam, readParams } from '../lib/links.js';
import { causeNames, hasEnded, taskStateNames } from '../lib/words.js';
import { badge } from '../ui/badges.js';
import { emptyState, pager, table, timeAgo } from '../ui/components.js';
import { clearFiltersLink, Filters } from '../ui/filters.js';
import { taskDuration, taskLink } from '../ui/task-list.js';

const pageSize = 50;

/** The parameters of the view's URL that are passed on to the API. */
const paramNames = [
  'q', 'cluster', 'namespace', 'user', 'kind', 'state', 'cause', 'node', 'failedOn', 'selector',
  'since', 'until', 'sort', 'cursor',
];

/** @type {Option[]} */
const orders = [['created', 'Newest first'], ['ended', 'Last to end first']];

/** @type {View} */
export async function tasksView(url) {
  const query = readParams(url, paramNames);
  const since = periodStart(query.since, query.until);
  /** @type {List<Task>} */
  const { items: tasks, next, hint } = await get('tasks', { ...query, since, limit: pageSize });

  return {
    title: 'Tasks',
    clusters: tasks.filter((task) => !hasEnded(task.state)).map((task) => task.cluster),
    content: [
      h('div.heading', h('h1', 'Tasks')),
      filterForm(url, tasks),
      h('div.card', tasks.length > 0 ? taskTable(tasks, query.sort) : noTasks(url, hint)),
      pager(url, next),
    ],
  };
}

/**
 * Draws the filters. The label selector appears only when the URL has one.
 * @param {URL} url
 * @param {Task[]} tasks the source of the suggestions
 * @returns {Element}
 */
function filterForm(url, tasks) {
  const filters = new Filters(url);
  return filters.form(
    filters.search('q', 'Search', 'Name, pod, user, id or cause'),
    filters.timeRange('Active in'),
    filters.select('state', 'State', [['', 'Any'], ...taskStateNames]),
    filters.select('cause', 'Cause', [['', 'Any'], ...causeNames]),
    filters.text('cluster', 'Cluster', tasks.map((task) => task.cluster)),
    filters.text('namespace', 'Namespace', tasks.map((task) => task.namespace)),
    filters.text('user', 'User', tasks.map((task) => task.user)),
    filters.text('kind', 'Kind', tasks.map((task) => task.kind)),
    filters.text('node', 'Node'),
    readParam(url, 'failedOn') && filters.text('failedOn', 'A pod failed on'),
    filters.select('sort', 'Order', orders, 'created'),
    readParam(url, 'selector') && filters.text('selector', 'Labels'),
  );
}

/**
 * @param {URL} url
 * @param {string | undefined} hint the API's
 * @returns {Element}
 */
function noTasks(url, hint) {
  if (url.search) return emptyState('No task matches.', [hint, ' ', clearFiltersLink(url)]);
  return emptyState(
    'There are no tasks yet.',
    'A Job, a Deployment or any other workload appears here as soon as a watcher sees it.',
  );
}

/**
 * @param {Task[]} tasks
 * @param {string} sort the order that they are in
 * @returns {Element}
 */
function taskTable(tasks, sort) {
  const isByEnd = sort === 'ended';
  const hasSeveralClusters = new Set(tasks.map((task) => task.cluster)).size > 1;
  const hasInterruptions = tasks.some((task) => task.interruptionCount);
  return table(tasks, (task) => task.id, [
    { heading: 'State', cell: (task) => badge(task.state) },
    { heading: 'Task', cell: nameCell, classes: 'subject' },
    { heading: 'Cause', cell: (task) => task.cause?.summary, classes: 'grow wide' },
    hasSeveralClusters && { heading: 'Cluster', cell: (task) => task.cluster, classes: 'wide' },
    { heading: 'User', cell: (task) => task.user, classes: 'wide' },
    { heading: 'Pods', cell: podsCell, classes: 'num wide' },
    hasInterruptions && { heading: 'Interruptions', cell: interruptionsCell, classes: 'num wide' },
    { heading: 'Duration', cell: taskDuration, classes: 'num wide' },
    !isByEnd && { heading: 'Created', cell: (task) => timeAgo(task.createdAt), classes: 'num muted' },
    isByEnd && { heading: 'Ended', cell: (task) => timeAgo(task.finishedAt ?? task.deletedAt), classes: 'num muted' },
  ]);
}

/**
 * Shows a task's name, kind and namespace. On a phone, which has no room for the Cause column, it shows the cause too.
 * @param {Task} task
 * @returns {Content}
 */
function nameCell(task) {
  return [
    taskLink(task),
    h('p.muted', joinContent([task.kind, task.namespace], ' · ')),
    h('p.narrow', task.cause?.summary),
  ];
}

/**
 * Shows the number of pods, or "3 of 8" if only three pods of an unfinished task are running, and any restarts.
 * @param {Task} task
 * @returns {Content}
 */
function podsCell(task) {
  const running = task.podCounts?.running ?? 0;
  const isUnfinished = !hasEnded(task.state);
  // The pods on record include those of earlier runs, which will never run again.
  const podsOfOneRun = isUnfinished && task.interruptionCount ? task.replicas?.wanted : undefined;
  const total = podsOfOneRun ?? task.pods;
  const isPartlyRunning = isUnfinished && running < total;

  return [
    isPartlyRunning ? `${formatNumber(running)} of ${formatNumber(total)}` : formatNumber(total),
    task.restarts > 0 && h('p.muted', formatCount(task.restarts, 'restart')),
  ];
}

/**
 * @param {Task} task
 * @returns {Content}
 */
function interruptionsCell({ interruptionCount }) {
  return interruptionCount ? formatNumber(interruptionCount) : null;
}
