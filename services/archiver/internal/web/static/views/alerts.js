// The list of alerts.

/** @import {Alert, List, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { pick } from '../lib/links.js';
import { filtersOf, periods } from '../ui/filters.js';
import { alertList } from '../ui/lists.js';
import { empty, pager } from '../ui/parts.js';

/** @type {View} */
export async function alerts(url) {
  const query = pick(url, 'cluster', 'namespace', 'state', 'since', 'cursor');
  const state = query.state || 'open';
  /** @type {List<Alert>} */
  const { items, next } = await get('alerts', { ...query, state: state === 'all' ? '' : state, limit: 50 });
  const f = filtersOf(url);
  const nothing = empty(url.search ? 'No alert matches.' : 'No alert is open.', 'The notifier opens one for each problem, and resolves it when the problem ends.');
  return {
    title: 'Alerts',
    content: [
      h('div.heading', h('h1', 'Alerts'), f.form(
        f.choice('state', 'State', [['open', 'Open'], ['resolved', 'Resolved'], ['all', 'Any']], 'open'),
        f.text('cluster', 'Cluster', items.map((alert) => alert.cluster)),
        f.text('namespace', 'Namespace', items.map((alert) => alert.namespace)),
        f.choice('since', 'Open in', [['', 'Any time'], ...periods]))),
      h('div.card', items.length > 0 ? alertList(items) : nothing),
      pager(url, next),
    ],
  };
}
