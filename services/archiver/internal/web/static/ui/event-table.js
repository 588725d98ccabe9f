// Tables of Kubernetes Events: one for the results of a search, and one for a task's warnings.

/** @import {Content} from '../lib/dom.js' */
/** @import {StreamEvent} from '../lib/types.js' */
import { h, joinContent } from '../lib/dom.js';
import { formatCount, formatDateTime, formatNumber } from '../lib/format.js';
import { buildUrl, nodeUrl, taskUrl } from '../lib/links.js';
import { sum } from '../lib/math.js';
import { badge } from './badges.js';
import { table } from './components.js';

/**
 * The Events of one row, the latest first. They all have the same reason and message.
 * @typedef {StreamEvent[]} EventGroup
 */

/**
 * Draws a row for each Event, with a link to its task.
 * @param {StreamEvent[]} events
 * @returns {Element}
 */
export function eventTable(events) {
  const groupsOfOne = events.map((event) => [event]);
  return tableOfGroups(groupsOfOne, ([event]) => linkedObjectCell(event));
}

/**
 * Draws a row for each distinct reason and message, the latest first. The pods of one task often all get the same
 * Event, and then share a row.
 * @param {StreamEvent[]} events the oldest first
 * @param {number} maxRows
 * @returns {Element}
 */
export function groupedEventTable(events, maxRows) {
  const byText = Map.groupBy(events.toReversed(), ({ data }) => `${data.event?.reason} ${data.event?.message}`);
  const groups = [...byText.values()].slice(0, maxRows);
  return tableOfGroups(groups, groupedObjectCell);
}

/**
 * @param {EventGroup[]} groups
 * @param {(group: EventGroup) => Content} objectCell
 * @returns {Element}
 */
function tableOfGroups(groups, objectCell) {
  return table(groups, ([latest]) => latest.id, [
    { heading: 'Time', cell: ([latest]) => formatDateTime(latest.time), classes: 'muted time' },
    { heading: 'Reason', cell: ([latest]) => reasonBadge(latest), classes: 'wide' },
    { heading: 'Object', cell: objectCell, classes: 'subject' },
    { heading: 'Message', cell: ([latest]) => latest.data.event?.message, classes: 'grow' },
    { heading: 'Count', cell: (group) => formatNumber(countOccurrences(group)), classes: 'num wide' },
  ]);
}

/**
 * @param {StreamEvent} event
 * @returns {Element}
 */
function reasonBadge(event) {
  const severity = event.type.endsWith('.warning') ? 'warning' : 'info';
  return badge(severity, event.data.event?.reason ?? '');
}

/**
 * Shows the object's name, kind and namespace. The name links to the object's task, if it has one, and a pod's name
 * to that pod in it. A node's name links to the node.
 * @param {StreamEvent} event
 * @returns {Content}
 */
function linkedObjectCell({ data }) {
  const object = data.event?.object;
  const pod = object?.kind === 'Pod' ? object.uid : undefined;
  const nodeHref = object?.kind === 'Node' && nodeUrl(data.cluster, object.name);
  const href = data.task ? buildUrl(taskUrl(data.task.id), { pod }) : nodeHref;
  const name = href ? h('a.name', { href }, object?.name) : h('span', object?.name);
  return [name, h('p.muted', joinContent([object?.kind, data.namespace], ' · '))];
}

/**
 * Shows the name of the latest Event's object, and how many other objects got the same Event.
 * @param {EventGroup} group
 * @returns {Content}
 */
function groupedObjectCell(group) {
  const names = group.map(({ data }) => data.event?.object.name);
  const otherCount = new Set(names).size - 1;
  return [h('span', names[0]), h('p.muted', otherCount > 0 && `and ${formatCount(otherCount, 'other')}`)];
}

/**
 * Counts how often the Events of a group occurred. Kubernetes raises an Event's count when it recurs, so a group can
 * hold several versions of one Event, and only the latest version's count is added.
 * @param {EventGroup} group
 * @returns {number}
 */
function countOccurrences(group) {
  /** @type {Map<string | undefined, number>} */
  const latestCountByUid = new Map();
  for (const { data } of group.toReversed()) {
    latestCountByUid.set(data.event?.uid, data.event?.count ?? 1);
  }
  return sum([...latestCountByUid.values()]);
}
