// The view at /events: a text search of Kubernetes Events.

/** @import {List, StreamEvent, View} from '../lib/types.js' */
import { get } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { periodStart, readParams } from '../lib/links.js';
import { emptyState, pager } from '../ui/components.js';
import { eventTable } from '../ui/event-table.js';
import { Filters } from '../ui/filters.js';

const pageSize = 50;

/** @type {View} */
export async function eventsView(url) {
  const query = readParams(url, ['q', 'cluster', 'namespace', 'task', 'since', 'until', 'cursor']);
  const since = periodStart(query.since, query.until);
  /** @type {List<StreamEvent>} */
  const { items: events, next } = await get('events/search', { ...query, since, limit: pageSize });

  return {
    title: 'Events',
    content: [
      h('div.heading', h('h1', 'Kubernetes Events')),
      filterForm(url, events),
      h('div.card', events.length > 0 ? eventTable(events) : noEvents(url)),
      pager(url, next),
    ],
  };
}

/**
 * Draws the filters. The one for a task appears only when it is set, as by the "Search all" link of a task's view.
 * @param {URL} url
 * @param {StreamEvent[]} events the source of the suggestions
 * @returns {Element}
 */
function filterForm(url, events) {
  const filters = new Filters(url);
  return filters.form(
    filters.search('q', 'Search', 'Words of a reason, a message or a name'),
    filters.text('cluster', 'Cluster', events.map((event) => event.data.cluster)),
    filters.text('namespace', 'Namespace', events.map((event) => event.data.namespace)),
    url.searchParams.has('task') && filters.text('task', 'Task id'),
    filters.timeRange('Time'),
  );
}

/**
 * @param {URL} url
 * @returns {Element}
 */
function noEvents(url) {
  const title = url.search ? 'No Event matches.' : 'There are no Events yet.';
  return emptyState(title, 'Kubernetes keeps an Event for an hour. Its warnings stay here for longer.');
}
