// The view at /nodes/NAME: whether one node is well, its alerts, its timeline, its incidents and its tasks. The URL's
// `at` parameter marks a time, such as that of the pod's failure that led the user here.

/** @import {Content} from '../lib/dom.js' */
/** @import {NodeHistory, NodeIncident, NodeTask} from '../lib/node-types.js' */
/** @import {View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h, joinContent } from '../lib/dom.js';
import { formatDateTime, formatNumber, formatRoughDuration } from '../lib/format.js';
import { buildUrl, readParams, taskUrl, withParams } from '../lib/links.js';
import { day, now } from '../lib/time.js';
import { capitalize } from '../lib/words.js';
import { alertList } from '../ui/alert-list.js';
import { badge } from '../ui/badges.js';
import { card, definitionList, emptyState, tab, table, timeAgo } from '../ui/components.js';
import { nodeBadges } from '../ui/node-badges.js';
import { nodeTimelineCard } from '../ui/timeline/node-timeline.js';

/** The default period is the API's, and that of the repair list. */
const defaultPeriod = { since: '30d', length: 30 * day };
const longestPeriod = '90d';
const periodTabs = [['24h', '24 hours'], ['7d', '7 days'], ['30d', '30 days'], [longestPeriod, '90 days']];

/** The further tasks of a node are behind a link. */
const maxTaskRows = 20;

const toneByHealth = { well: 'good', unwell: 'bad', unknown: 'quiet' };

/** @type {View} */
export async function nodeView(url) {
  const query = readParams(url, ['cluster', 'since', 'at']);
  const markedTime = Date.parse(query.at) || undefined;
  const isMarkOld = markedTime !== undefined && now() - markedTime > defaultPeriod.length;
  const period = query.since || (isMarkOld ? longestPeriod : defaultPeriod.since);
  const since = period === defaultPeriod.since ? '' : period;
  /** @type {NodeHistory} */
  const history = await get(`${url.pathname.slice(1)}/history`, { cluster: query.cluster, since });

  return {
    title: `Node ${history.name}`,
    clusters: [history.cluster],
    content: [
      heading(history),
      healthCard(history),
      history.alerts.length > 0 && card({ title: 'Open alerts' }, alertList(history.alerts)),
      h('nav.aside', { 'aria-label': 'Period' }, 'The last',
        periodTabs.map(([value, label]) => {
          return tab({ label, href: withParams(url, { since: value }), isCurrent: value === period });
        }),
      ),
      nodeTimelineCard(history, markedTime),
      incidentsCard(history),
      tasksCard(history, period, markedTime),
      h('p.muted.ending', 'In a terminal: ', h('code', `taskwire why node/${history.name}`)),
    ],
  };
}

/**
 * @param {NodeHistory} history
 * @returns {Element}
 */
function heading({ name, cluster, state, cause, alerts, node }) {
  const alertRules = alerts.map(({ rule }) => rule);
  const accelerators = node?.accelerators?.map(({ count, devices = count, model, resource }) => {
    return `${formatNumber(devices)} ${model ?? resource}`;
  });
  return h('div.heading.task',
    h('div.title', h('h1', name), nodeBadges({ state, cause, alertRules })),
    definitionList([
      ['Cluster', h('a.plain', { href: buildUrl('/nodes', { cluster }) }, cluster)],
      ['Accelerators', accelerators?.join(', ')],
      ['Pool', node?.group],
      ['Zone', node?.zone],
      ['Address', node?.address],
      ['Created', node?.createdAt && formatDateTime(node.createdAt)],
      ['Deleted', node?.deletedAt && formatDateTime(node.deletedAt)],
    ]),
  );
}

/**
 * Draws the card that says whether the node has been well since its last repair.
 * @param {NodeHistory} history
 * @returns {Element}
 */
function healthCard({ health, cause, node, partial }) {
  const { repair } = health;
  return h(`section.card.verdict.${toneByHealth[health.status]}`, { 'aria-label': 'Health' },
    h('p.sentence', health.summary),
    definitionList([
      ['Cause', cause && [cause.summary, ' ', h('span.muted', timeAgo(cause.at))]],
      ['Last repair', repair && `${capitalize(repair.how)} at ${formatDateTime(repair.at)}`],
      ['Taints', node?.taints?.join(', ')],
      ['Note', partial && 'Your token is for some namespaces: what the node did to other tasks is left out.'],
    ]),
  );
}

/**
 * @param {NodeHistory} history
 * @returns {Element}
 */
function incidentsCard({ incidents, incidentsTruncated, suspect }) {
  const title = 'Incidents';
  if (incidents.length === 0) {
    const hint = 'Victims, users’ bugs and outages of many nodes are not held against it.';
    return card({ title }, emptyState('It has had no incident in this time.', hint));
  }

  const aside = [suspect?.summary, incidentsTruncated && ' Not all are shown.'];
  return card({ title, aside }, table(incidents, ({ kind, at }) => `${kind} ${at}`, [
    { heading: 'Began', cell: ({ at }) => formatDateTime(at), classes: 'muted time began' },
    { heading: 'What happened', cell: incidentCell, classes: 'grow' },
    { heading: 'GPU-hours lost', cell: ({ lostGpuHours }) => formatNumber(lostGpuHours), classes: 'num wide' },
  ]));
}

/**
 * Says what an incident was, and links to the tasks that it hurt.
 * @param {NodeIncident} incident
 * @returns {Content}
 */
function incidentCell({ summary, tasks = [] }) {
  const links = tasks.map(({ id, namespace, name }) => h('a', { href: taskUrl(id), title: `in ${namespace}` }, name));
  return [summary, links.length > 0 && h('p.muted', 'It hurt ', joinContent(links, ', '))];
}

/**
 * @param {NodeHistory} history
 * @param {string} since
 * @param {number | undefined} markedTime
 * @returns {Element}
 */
function tasksCard({ cluster, name, tasks, incidents }, since, markedTime) {
  const title = 'Tasks that it ran';
  const at = markedTime && new Date(markedTime).toISOString();
  const aside = [
    at && h('a', { href: buildUrl('/nodes', { cluster, name, at }) }, `What ran at ${formatDateTime(at)}`),
    h('a', { href: buildUrl('/tasks', { cluster, node: name, since }) }, 'See all'),
  ];
  if (tasks.length === 0) return card({ title, aside }, emptyState('No task had a pod on it in this time.'));

  const hurtIds = new Set(incidents.flatMap((incident) => incident.tasks ?? []).map(({ id }) => id));
  return card({ title, aside }, table(tasks.slice(0, maxTaskRows), ({ id }) => id, [
    { heading: 'State', cell: (task) => badge(task.state) },
    { heading: 'Task', cell: (task) => taskCell(task, hurtIds.has(task.id)), classes: 'grow' },
    { heading: 'User', cell: (task) => task.user, classes: 'wide' },
    { heading: 'Pods here', cell: (task) => formatNumber(task.pods), classes: 'num wide' },
    { heading: 'Stayed', cell: stayCell, classes: 'num wide' },
    { heading: 'Left', cell: (task) => timeAgo(task.until) ?? 'still here', classes: 'num muted' },
  ]));
}

/**
 * @param {NodeTask} task
 * @param {boolean} wasHurt
 * @returns {Content}
 */
function taskCell({ id, name, kind, namespace }, wasHurt) {
  return [
    h('a.name', { href: taskUrl(id) }, name),
    h('p.muted', joinContent([kind, namespace], ' · ')),
    wasHurt && h('p.muted', badge('critical', 'Hurt by this node')),
  ];
}

/**
 * @param {NodeTask} task
 * @returns {string}
 */
function stayCell({ from, until }) {
  return formatRoughDuration((until ? Date.parse(until) : now()) - Date.parse(from));
}
