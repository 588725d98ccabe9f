// Tasks, alerts and Kubernetes Events as rows, for the views that share them.

/** @import {Alert, StreamEvent, Task, TaskFacts} from '../lib/types.js' */
import { h, joined } from '../lib/dom.js';
import { count, instant, now, number, roughSpan, stamp } from '../lib/format.js';
import { to, toTask } from '../lib/links.js';
import { ended } from '../lib/words.js';
import { badge } from './marks.js';
import { table, when } from './parts.js';

/**
 * From its creation to its end, or to now.
 * @param {TaskFacts} task
 */
export function duration(task) {
  const from = instant(task.createdAt);
  const until = ended(task.state) ? instant(task.finishedAt ?? task.deletedAt) : now();
  return from !== undefined && until !== undefined && roughSpan(until - from);
}

/** @param {Task} task */
export function taskLink(task) {
  return h('a.name', { href: toTask(task.id) }, task.name);
}

/**
 * A few tasks, each with its cause.
 * @param {Task[]} tasks
 */
export function taskList(tasks) {
  return h('ul.rows', tasks.map((task) => h('li', { 'data-key': task.id },
    badge(task.state),
    h('div', taskLink(task), ' ', h('span.muted', joined([task.namespace, task.user], ' · ')), task.cause && h('p', task.cause.summary)),
    h('span.muted', ended(task.state) ? when(task.finishedAt ?? task.createdAt) : duration(task)))));
}

/** @param {Alert} alert */
function subjectOf(alert) {
  if (alert.taskId) return toTask(alert.taskId);
  return alert.cause?.node === alert.name ? to('/nodes', { cluster: alert.cluster, name: alert.name }) : undefined;
}

/** @param {Alert[]} alerts */
export function alertList(alerts) {
  return h('ul.rows', alerts.map((alert) => {
    const href = subjectOf(alert);
    const end = alert.resolvedAt && [alert.resolution ?? 'resolved', ' ', when(alert.resolvedAt)];
    return h('li', { 'data-key': alert.id },
      badge(alert.severity),
      h('div', h(href ? 'a.plain' : 'span', { href }, alert.title), h('p.muted', joined([alert.cluster, `rule ${alert.rule}`, end], ' · '))),
      h('span.muted', when(alert.openedAt)));
  }));
}

/**
 * @param {StreamEvent[][]} groups Kubernetes Events that say the same, the latest first
 * @param {boolean} linked whether each leads to its task
 */
export function eventTable(groups, linked) {
  return table(groups, ([e]) => e.id, [
    ['Time', ([e]) => stamp(e.time), 'muted time'],
    ['Reason', ([e]) => badge(e.type.endsWith('.warning') ? 'warning' : 'info', e.data.event?.reason ?? ''), 'wide'],
    ['Object', (group) => {
      const { task, event, namespace } = group[0].data;
      const others = new Set(group.map((e) => e.data.event?.object.name)).size - 1;
      return [
        h(linked && task ? 'a.name' : 'span', { href: linked && task && toTask(task.id) }, event?.object.name),
        h('p.muted', linked ? joined([event?.object.kind, namespace], ' · ') : others > 0 && `and ${count(others, 'other')}`),
      ];
    }, 'subject'],
    ['Message', ([e]) => e.data.event?.message, 'grow'],
    ['Count', (group) => number(occurrences(group)), 'num wide'],
  ]);
}

/**
 * Each version of an Event counts the occurrences so far.
 * @param {StreamEvent[]} group the latest first
 */
function occurrences(group) {
  const counts = new Map(group.toReversed().map(({ data: { event } }) => [event?.uid, event?.count ?? 1]));
  return [...counts.values()].reduce((sum, n) => sum + n, 0);
}
