// The view at /nodes: the repair list, and each node's state, accelerators and pods. With the URL's `at` parameter
// it shows the nodes as they were at that time.

/** @import {ClusterNode, List, Suspect, View} from '../lib/types.js' */
/** @import {Option} from '../ui/filters.js' */
/** @import {FailedTasksUrl} from '../ui/node-table.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { formatCount, formatDateTime, formatNumber, formatPercent } from '../lib/format.js';
import { buildUrl, periodStart, readParam, readParams, readScope, withParams } from '../lib/links.js';
import { sum } from '../lib/math.js';
import { emptyState, pager, tile } from '../ui/components.js';
import { clearFiltersLink, Filters, periods } from '../ui/filters.js';
import { acceleratorsLabel, nodeTable } from '../ui/node-table.js';
import { suspectsCard } from '../ui/suspect-list.js';

const pageSize = 1000;
const maxSuspects = 5;

/** The period in which failures are counted, unless the URL gives one. */
const defaultPeriod = '7d';

/** @type {Option[]} */
const stateOptions = [
  ['', 'Any'],
  ['ready', 'Ready'],
  ['notready', 'Not ready'],
  ['cordoned', 'Cordoned'],
  ['deleted', 'Deleted'],
];

/** @type {View} */
export async function nodesView(url) {
  const query = readParams(url, ['cluster', 'namespace', 'name', 'contains', 'state', 'at', 'since', 'cursor']);
  const scope = readScope(url);
  const period = { since: periodStart(query.since || defaultPeriod, query.at), until: query.at };
  const suspectLimit = readParam(url, 'suspects') === 'all' ? pageSize : maxSuspects;
  const looksForNodes = Boolean(query.name || query.contains || query.state || query.cursor);
  /** @type {[List<ClusterNode>, List<Suspect> | false]} */
  const [{ items: nodes, next }, suspects] = await Promise.all([
    get('nodes', { ...query, since: period.since, limit: pageSize }),
    !looksForNodes && get('nodes/suspects', { ...scope, until: query.at, limit: suspectLimit }),
  ]);

  /** @type {FailedTasksUrl} */
  const failedTasksUrl = (cluster, node) => buildUrl('/tasks', { ...scope, cluster, failedOn: node, ...period });
  const isPast = query.at !== '';
  const hasOtherPages = next !== '' || query.cursor !== '';

  return {
    title: 'Nodes',
    clusters: isPast ? [] : nodes.map((node) => node.cluster),
    content: [
      heading(query.at),
      filterForm(url, nodes),
      suspects && suspectsCard(suspects, {
        aside: isPast ? 'the 30 days before then' : 'last 30 days',
        more: h('a', { href: withParams(url, { suspects: 'all' }) }, 'Show all'),
      }),
      nodes.length > 0 && totalTiles(nodes, hasOtherPages),
      h('div.card', nodes.length > 0 ? nodeTable(nodes, { isPast, failedTasksUrl }) : noNodes(url)),
      pager(url, next),
    ],
  };
}

/**
 * @param {string} at the URL's `at` parameter: a time, a duration such as "2h" that counts back from now, or ''
 * @returns {Element}
 */
function heading(at) {
  if (!at) return h('div.heading', h('h1', 'Nodes'));

  const time = Date.parse(at) ? `at ${formatDateTime(at)}` : `${at} ago`;
  return h('div.heading', h('h1', 'Nodes', h('span.muted', ` as they were ${time}`)));
}

/**
 * @param {URL} url
 * @param {ClusterNode[]} nodes the source of the suggestions
 * @returns {Element}
 */
function filterForm(url, nodes) {
  const filters = new Filters(url);
  const pods = nodes.flatMap((node) => node.pods);
  return filters.form(
    filters.search('contains', 'Search', 'Part of a name'),
    readParam(url, 'name') && filters.text('name', 'Node'),
    filters.select('state', 'State', stateOptions),
    filters.text('cluster', 'Cluster', nodes.map((node) => node.cluster)),
    filters.text('namespace', 'Namespace', pods.map((pod) => pod.namespace)),
    filters.select('since', 'Failures in', periods, defaultPeriod),
    filters.dateTime('at', 'What ran at'),
    readParam(url, 'at') && h('a.now', { href: withParams(url, { at: '' }) }, 'Back to now'),
  );
}

/**
 * @param {URL} url
 * @returns {Element}
 */
function noNodes(url) {
  if (url.search) return emptyState('No node matches.', clearFiltersLink(url));
  return emptyState('There are no nodes yet.', 'They appear once a watcher that may list nodes has started.');
}

/**
 * Draws the totals of the nodes on this page.
 * @param {ClusterNode[]} nodes
 * @param {boolean} hasOtherPages
 * @returns {Element}
 */
function totalTiles(nodes, hasOtherPages) {
  const readyNodes = nodes.filter((node) => node.state === 'ready');
  const troubledNodes = nodes.filter((node) => node.cause || node.alertRules);
  const nodeCount = formatCount(nodes.length, 'node');

  const total = sum(nodes.map(totalAccelerators));
  const used = sum(nodes.map(usedAccelerators));
  const isPartial = nodes.some((node) => node.partial);

  return h('div.tiles',
    tile({
      label: 'Ready',
      figure: formatNumber(readyNodes.length),
      note: hasOtherPages ? `of ${nodeCount} on this page` : `of ${nodeCount}`,
    }),
    tile({
      label: 'In trouble',
      figure: formatNumber(troubledNodes.length),
      note: 'right now: lost, failing tasks, under pressure or short of devices',
    }),
    tile({
      label: acceleratorsLabel(isPartial),
      figure: formatNumber(used),
      note: `${formatPercent(used, total)} of ${formatNumber(total)}`,
    }),
    tile({
      label: 'Accelerators free',
      figure: isPartial ? 'Unknown' : formatNumber(sum(readyNodes.map(freeAccelerators))),
      note: isPartial ? 'other namespaces are not counted' : 'on ready nodes',
    }),
  );
}

/**
 * @param {ClusterNode} node
 * @returns {number}
 */
function totalAccelerators(node) {
  const accelerators = node.accelerators ?? [];
  return sum(accelerators.map((accelerator) => accelerator.devices ?? accelerator.count));
}

/**
 * @param {ClusterNode} node
 * @returns {number}
 */
function usedAccelerators(node) {
  return sum(Object.values(node.devicesInUse ?? {}));
}

/**
 * @param {ClusterNode} node
 * @returns {number} 0 if its pods request more than it has
 */
function freeAccelerators(node) {
  return Math.max(totalAccelerators(node) - usedAccelerators(node), 0);
}
