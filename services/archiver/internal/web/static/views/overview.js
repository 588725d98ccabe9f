// The view at /: what needs attention now, and what has been failing.

/** @import {Content} from '../lib/dom.js' */
/** @import {Alert, ClusterStatus, List, Overview, Suspect, Task, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { formatDateTime, formatNumber } from '../lib/format.js';
import { buildUrl, readParam, readScope, withParams } from '../lib/links.js';
import { waitingStates } from '../lib/words.js';
import { alertList } from '../ui/alert-list.js';
import { badge } from '../ui/badges.js';
import { card, emptyState, tile, timeAgo } from '../ui/components.js';
import { failureChart } from '../ui/failure-chart.js';
import { Filters, periods } from '../ui/filters.js';
import { suspectsCard } from '../ui/suspect-list.js';
import { taskList } from '../ui/task-list.js';

/** The period in which failures are counted, unless the URL gives one. */
const defaultPeriod = '24h';

/** The most tasks or alerts in one card. */
const maxRows = 6;

/** How many nodes of the repair list are shown. */
const maxSuspects = 3;

/** How many alerts are fetched. The page sorts them by severity before it takes the first few. */
const maxCandidates = 100;

/** Severities that are not listed come below these. */
const severitiesLowestFirst = ['warning', 'critical'];

/**
 * The links to the full lists behind the overview's figures.
 * @typedef {{running: string, waiting: string, failed: string, alerts: string}} ListUrls
 */

/** @type {View} */
export async function overviewView(url) {
  const scope = readScope(url);
  const since = readParam(url, 'since') || defaultPeriod;
  const failedQuery = { ...scope, state: 'failed', since, sort: 'ended' };
  const waitingQuery = { ...scope, state: waitingStates };
  /** @type {[Overview, List<Alert>, List<Task>, List<Task>, List<Suspect>]} */
  const [overview, alerts, failed, waiting, suspects] = await Promise.all([
    get('overview', { ...scope, since }),
    get('alerts', { ...scope, state: 'open', limit: maxCandidates }),
    get('tasks', { ...failedQuery, limit: maxRows }),
    get('tasks', { ...waitingQuery, limit: maxRows }),
    get('nodes/suspects', { ...scope, limit: maxSuspects }),
  ]);

  const period = describePeriod(since, overview);
  const listUrls = {
    running: buildUrl('/tasks', { ...scope, state: 'running' }),
    waiting: buildUrl('/tasks', waitingQuery),
    failed: buildUrl('/tasks', failedQuery),
    alerts: buildUrl('/alerts', scope),
  };
  const leftColumn = h('div',
    card({ title: 'Failures by cause', aside: period }, failureChart(overview, failedQuery)),
    failedTasksCard(failed.items, listUrls.failed),
  );
  const rightColumn = h('div',
    card({ title: 'Feeds' }, clusterList(overview.clusters, url)),
    openAlertsCard(alerts.items, listUrls.alerts),
    suspectsCard(suspects, { aside: seeAllLink(buildUrl('/nodes', { ...scope, suspects: 'all' })) }),
    waitingTasksCard(waiting.items, listUrls.waiting),
  );

  return {
    title: 'Overview',
    content: [
      h('div.heading', h('h1', 'Overview'), filterForm(url, overview, [...failed.items, ...waiting.items])),
      totalTiles(overview, period, listUrls),
      h('div.columns', leftColumn, rightColumn),
    ],
  };
}

/**
 * Returns "last 24 hours" for a period that the filter offers, and "since 2026-12-25 03:12:09" for any other.
 * @param {string} since
 * @param {Overview} overview
 * @returns {string}
 */
function describePeriod(since, overview) {
  const label = new Map(periods).get(since);
  return label ? label.toLowerCase() : `since ${formatDateTime(overview.since)}`;
}

/**
 * @param {URL} url
 * @param {Overview} overview the source of the suggested clusters
 * @param {Task[]} tasks the source of the suggested namespaces
 * @returns {Element}
 */
function filterForm(url, overview, tasks) {
  const filters = new Filters(url);
  return filters.form(
    filters.text('cluster', 'Cluster', overview.clusters.map((status) => status.cluster)),
    filters.text('namespace', 'Namespace', tasks.map((task) => task.namespace)),
    filters.select('since', 'Failures in', periods, defaultPeriod),
  );
}

/**
 * @param {Overview} overview
 * @param {string} period as describePeriod gives it
 * @param {ListUrls} listUrls
 * @returns {Element}
 */
function totalTiles(overview, period, listUrls) {
  return h('div.tiles',
    tile({
      label: badge('running'),
      figure: formatNumber(overview.running),
      note: 'tasks now',
      href: listUrls.running,
    }),
    tile({
      label: badge('pending', 'Waiting'),
      figure: formatNumber(overview.waiting),
      note: 'pending or suspended',
      href: listUrls.waiting,
    }),
    tile({
      label: badge('failed'),
      figure: formatNumber(overview.failed),
      note: period,
      href: listUrls.failed,
    }),
    tile({
      label: badge('warning', 'Open alerts'),
      figure: formatNumber(overview.openAlerts),
      note: 'one for each problem',
      href: listUrls.alerts,
    }),
  );
}

/**
 * @param {Task[]} tasks the latest to fail first
 * @param {string} listUrl
 * @returns {Content}
 */
function failedTasksCard(tasks, listUrl) {
  if (tasks.length === 0) return null;
  return card({ title: 'Failed tasks', aside: seeAllLink(listUrl) }, taskList(tasks));
}

/**
 * Shows the most severe open alerts.
 * @param {Alert[]} alerts
 * @param {string} listUrl
 * @returns {Element}
 */
function openAlertsCard(alerts, listUrl) {
  const mostSevere = alerts.toSorted((a, b) => severityRank(b) - severityRank(a)).slice(0, maxRows);
  const content = mostSevere.length > 0 ? alertList(mostSevere) : emptyState('No alert is open.');
  return card({ title: 'Open alerts', aside: seeAllLink(listUrl) }, content);
}

/**
 * @param {Alert} alert
 * @returns {number} higher for a more severe alert
 */
function severityRank(alert) {
  return severitiesLowestFirst.indexOf(alert.severity);
}

/**
 * @param {Task[]} tasks
 * @param {string} listUrl
 * @returns {Element}
 */
function waitingTasksCard(tasks, listUrl) {
  const content = tasks.length > 0 ? taskList(tasks) : emptyState('Nothing is waiting.');
  return card({ title: 'Waiting tasks', aside: seeAllLink(listUrl) }, content);
}

/**
 * @param {string} href
 * @returns {Element}
 */
function seeAllLink(href) {
  return h('a', { href }, 'See all');
}

/**
 * Lists the clusters, each with when its watcher was last heard from.
 * @param {ClusterStatus[]} clusters
 * @param {URL} url
 * @returns {Element}
 */
function clusterList(clusters, url) {
  if (clusters.length === 0) {
    const hint = ['Start ', h('code', 'taskwire watcher'), ' on the same NATS, and its cluster appears here.'];
    return emptyState('No cluster has been heard from.', hint);
  }
  return h('ul.rows', clusters.map((status) => clusterRow(status, url)));
}

/**
 * @param {ClusterStatus} status
 * @param {URL} url
 * @returns {Element}
 */
function clusterRow({ cluster, fresh, heardAt }, url) {
  const name = h('a.name', { href: withParams(url, { cluster }) }, cluster);
  const warning = !fresh && h('p', 'Its watcher is not being heard, so its records may be out of date.');

  return h('li', { 'data-key': cluster },
    badge(fresh ? 'fresh' : 'silent'),
    h('div', name, warning),
    h('span.muted', 'heard ', timeAgo(heardAt)),
  );
}
