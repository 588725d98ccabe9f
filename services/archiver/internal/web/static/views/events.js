// The search of Kubernetes Events.

/** @import {List, StreamEvent, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { pick, startOf } from '../lib/links.js';
import { filtersOf, periods } from '../ui/filters.js';
import { eventTable } from '../ui/lists.js';
import { empty, pager } from '../ui/parts.js';

/** @type {View} */
export async function events(url) {
  const query = pick(url, 'q', 'cluster', 'namespace', 'task', 'since', 'until', 'cursor');
  /** @type {List<StreamEvent>} */
  const { items, next } = await get('events/search', { ...query, since: startOf(query.since, query.until), limit: 50 });
  const f = filtersOf(url);
  const nothing = empty(url.search ? 'No Event matches.' : 'There are no Events yet.', 'Kubernetes keeps an Event for an hour. Its warnings stay here for longer.');
  return {
    title: 'Events',
    content: [
      h('div.heading', h('h1', 'Kubernetes Events')),
      f.form(
        f.search('Search', 'Words of a reason, a message or a name'),
        f.text('cluster', 'Cluster', items.map((e) => e.data.cluster)),
        f.text('namespace', 'Namespace', items.map((e) => e.data.namespace)),
        url.searchParams.has('task') && f.text('task', 'Task id'),
        f.choice('since', 'Time', [['', 'Any time'], ...periods]),
        f.moment('until', 'Until')),
      h('div.card', items.length > 0 ? eventTable(items.map((e) => [e]), true) : nothing),
      pager(url, next),
    ],
  };
}
