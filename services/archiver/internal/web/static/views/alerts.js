// The view at /alerts: a list of alerts, by default the open ones.

/** @import {Alert, List, View} from '../lib/types.js' */
/** @import {Option} from '../ui/filters.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { periodStart, readParams } from '../lib/links.js';
import { alertList } from '../ui/alert-list.js';
import { emptyState, pager } from '../ui/components.js';
import { Filters } from '../ui/filters.js';

const pageSize = 50;
const defaultState = 'open';

/**
 * A URL with no state means the open alerts, so "Any" needs a value of its own. The API does not know that value.
 * @type {Option[]}
 */
const stateOptions = [
  ['open', 'Open'],
  ['resolved', 'Resolved'],
  ['all', 'Any'],
];

/** @type {View} */
export async function alertsView(url) {
  const query = readParams(url, ['cluster', 'namespace', 'state', 'since', 'until', 'cursor']);
  const state = query.state || defaultState;
  /** @type {List<Alert>} */
  const { items: alerts, next } = await get('alerts', {
    ...query,
    since: periodStart(query.since, query.until),
    state: state === 'all' ? '' : state,
    limit: pageSize,
  });

  return {
    title: 'Alerts',
    content: [
      h('div.heading', h('h1', 'Alerts'), filterForm(url, alerts)),
      h('div.card', alerts.length > 0 ? alertList(alerts) : noAlerts(url)),
      pager(url, next),
    ],
  };
}

/**
 * @param {URL} url
 * @param {Alert[]} alerts the source of the suggestions
 * @returns {Element}
 */
function filterForm(url, alerts) {
  const filters = new Filters(url);
  return filters.form(
    filters.select('state', 'State', stateOptions, defaultState),
    filters.text('cluster', 'Cluster', alerts.map((alert) => alert.cluster)),
    filters.text('namespace', 'Namespace', alerts.map((alert) => alert.namespace)),
    filters.timeRange('Open in'),
  );
}

/**
 * @param {URL} url
 * @returns {Element}
 */
function noAlerts(url) {
  const title = url.search ? 'No alert matches.' : 'No alert is open.';
  return emptyState(title, 'The notifier opens one for each problem, and resolves it when the problem ends.');
}
