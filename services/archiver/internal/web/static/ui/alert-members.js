// The lines under an alert's title that lead to the nodes and the tasks that it lists.

/** @import {Content} from '../lib/dom.js' */
/** @import {Alert} from '../lib/types.js' */
import { h, joinContent } from '../lib/dom.js';
import { formatNumber } from '../lib/format.js';
import { nodeUrl, taskUrl } from '../lib/links.js';

/** The most links in one line. */
const maxLinks = 5;

/**
 * @param {Alert} alert
 * @returns {Content}
 */
export function alertMembers(alert) {
  return [nodesLine(alert), tasksLine(alert)];
}

/**
 * Names an outage's nodes, or only those that are still down once others are back.
 * @param {Alert} alert
 * @returns {Content}
 */
function nodesLine({ cluster, nodes = [], nodeCount = 0, nodesDown = 0 }) {
  const someAreBack = nodesDown > 0 && nodesDown < nodeCount;
  const count = someAreBack ? nodesDown : nodeCount;
  const links = nodes.slice(0, Math.min(count, maxLinks)).map((name) => h('a', { href: nodeUrl(cluster, name) }, name));
  return linkLine(someAreBack ? 'Still down' : 'Nodes', links, count);
}

/**
 * @param {Alert} alert
 * @returns {Content}
 */
function tasksLine({ tasks = [], taskCount = 0 }) {
  const links = tasks
    .slice(0, maxLinks)
    .map((task) => h('a', { href: taskUrl(task.id) }, `${task.namespace}/${task.name}`));
  return linkLine('Tasks', links, taskCount);
}

/**
 * @param {string} label
 * @param {Element[]} links
 * @param {number} count how many there are in all
 * @returns {Content} nothing if there are no links
 */
function linkLine(label, links, count) {
  if (links.length === 0) return undefined;
  const rest = count > links.length && `and ${formatNumber(count - links.length)} more`;
  return h('p.muted', `${label}: `, joinContent([...links, rest], ', '));
}
