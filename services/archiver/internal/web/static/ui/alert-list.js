// A list of alerts, for the Overview and Alerts views.

/** @import {Alert} from '../lib/types.js' */
import { h, joinContent } from '../lib/dom.js';
import { formatRoughDuration } from '../lib/format.js';
import { nodeUrl, taskUrl } from '../lib/links.js';
import { alertMembers } from './alert-members.js';
import { badge } from './badges.js';
import { timeAgo } from './components.js';

/**
 * @param {Alert[]} alerts
 * @returns {Element}
 */
export function alertList(alerts) {
  return h('ul.rows', alerts.map(alertRow));
}

/**
 * @param {Alert} alert
 * @returns {Element}
 */
function alertRow(alert) {
  const href = subjectUrl(alert);
  const title = href ? h('a.plain', { href }, alert.title) : h('span', alert.title);
  const isResolved = alert.state === 'resolved';
  const details = joinContent([alert.cluster, `rule ${alert.rule}`, isResolved && describePast(alert)], ' · ');

  return h(isResolved ? 'li.muted' : 'li', { 'data-key': alert.id },
    badge(isResolved ? 'resolved' : alert.severity),
    h('div', title, alertMembers(alert), h('p.muted', details)),
    h('span.muted', isResolved ? ['ended ', timeAgo(alert.resolvedAt)] : timeAgo(alert.openedAt)),
  );
}

/**
 * Says what a resolved alert was, as in "was critical for 12 min, then recovered".
 * @param {Alert} alert
 * @returns {string}
 */
function describePast({ severity, openedAt, resolvedAt, resolution }) {
  if (resolution === 'notice') return 'a message that the task asked for';

  const length = openedAt && resolvedAt && formatRoughDuration(Date.parse(resolvedAt) - Date.parse(openedAt));
  const past = length ? `was ${severity} for ${length}` : `was ${severity}`;
  return resolution ? `${past}, then ${resolution}` : past;
}

/**
 * Returns the link to the task or the node that an alert is about.
 * @param {Alert} alert
 * @returns {string | undefined} undefined if it is about anything else, such as a Service
 */
function subjectUrl(alert) {
  if (alert.taskId) return taskUrl(alert.taskId);

  const isAboutNode = alert.cause?.node === alert.name;
  if (isAboutNode) return nodeUrl(alert.cluster, alert.name);
  return undefined;
}
