// The table of the Nodes view: each node's state, its accelerators, and the tasks that run on it.

/** @import {Content} from '../lib/dom.js' */
/** @import {Accelerator, ClusterNode, NodePod} from '../lib/types.js' */
import { h, joinContent } from '../lib/dom.js';
import { formatNumber } from '../lib/format.js';
import { nodeUrl, taskUrl } from '../lib/links.js';
import { meter, table, timeAgo } from './components.js';
import { nodeBadges } from './node-badges.js';

/** A node with more accelerators than this gets one bar, and not a box for each. */
const maxAcceleratorBoxes = 16;

/** A node's further tasks are folded away under "N more". */
const maxVisibleTasks = 4;

/** Sorts "gpu-2" before "gpu-10". */
const naturalOrder = new Intl.Collator('en', { numeric: true });

/**
 * Builds the link to the tasks whose pods failed on a node.
 * @typedef {(cluster: string, node: string) => string} FailedTasksUrl
 */

/**
 * @param {ClusterNode[]} nodes in any order
 * @param {{isPast: boolean, failedTasksUrl: FailedTasksUrl}} options `isPast` says that the nodes are shown as they
 *   were at an earlier time
 * @returns {Element}
 */
export function nodeTable(nodes, { isPast, failedTasksUrl }) {
  const hasSeveralClusters = new Set(nodes.map((node) => node.cluster)).size > 1;
  const isPartial = nodes.some((node) => node.partial);
  return table(nodes.toSorted(compareNodes), (node) => `${node.cluster}/${node.uid}`, [
    { heading: 'Node', cell: nameCell },
    hasSeveralClusters && { heading: 'Cluster', cell: (node) => node.cluster, classes: 'wide' },
    { heading: 'State', cell: (node) => nodeBadges(node).map((badge) => h('p', badge)) },
    { heading: 'Pool', cell: (node) => node.group, classes: 'muted wide' },
    { heading: acceleratorsLabel(isPartial), cell: acceleratorsCell },
    { heading: isPast ? 'Ran there' : 'Runs there', cell: tasksCell, classes: 'grow' },
    { heading: 'Failed pods', cell: (node) => failuresCell(node, failedTasksUrl), classes: 'num wide' },
  ]);
}

/**
 * Says what the accelerators that pods request amount to.
 * @param {boolean} isPartial whether only some namespaces' pods are counted
 * @returns {string}
 */
export function acceleratorsLabel(isPartial) {
  return isPartial ? 'Accelerators you use' : 'Accelerators in use';
}

/**
 * Sorts unhealthy nodes first, then nodes with accelerators, then by cluster and name.
 * @param {ClusterNode} a
 * @param {ClusterNode} b
 * @returns {number}
 */
function compareNodes(a, b) {
  if (isHealthy(a) !== isHealthy(b)) return isHealthy(a) ? 1 : -1;
  if (Boolean(a.accelerators) !== Boolean(b.accelerators)) return a.accelerators ? -1 : 1;
  return naturalOrder.compare(a.cluster, b.cluster) || naturalOrder.compare(a.name, b.name);
}

/**
 * @param {ClusterNode} node
 * @returns {boolean}
 */
function isHealthy(node) {
  return node.state === 'ready' && !node.cause && !node.alertRules;
}

/**
 * @param {ClusterNode} node
 * @returns {Element}
 */
function nameCell(node) {
  return h('a.name', { href: nodeUrl(node.cluster, node.name) }, node.name);
}

/**
 * @param {ClusterNode} node
 * @returns {Content}
 */
function acceleratorsCell(node) {
  return node.accelerators?.map((accelerator) => {
    const used = node.devicesInUse?.[accelerator.resource] ?? 0;
    // Empty boxes, or "2 of 8", would say that the rest are free.
    if (node.partial) return h('p.slots', formatNumber(used), h('span.muted.wide', accelerator.model));
    return acceleratorUsage(accelerator, used);
  });
}

/**
 * Shows how many accelerators of one resource are in use, as a picture and as "6 of 8".
 * @param {Accelerator} accelerator
 * @param {number} used
 * @returns {Element}
 */
function acceleratorUsage({ resource, count, devices = count, model }, used) {
  const fitsBoxes = devices <= maxAcceleratorBoxes && Number.isInteger(devices);
  const picture = fitsBoxes ? acceleratorBoxes(devices, used) : meter(used / devices);
  return h('p.slots', { title: resource },
    h('span.boxes', picture),
    `${formatNumber(used)} of ${formatNumber(devices)}`,
    h('span.muted.wide', model),
  );
}

/**
 * Draws a box for each accelerator, filled if it is in use.
 * @param {number} count
 * @param {number} used
 * @returns {Element[]}
 */
function acceleratorBoxes(count, used) {
  return Array.from({ length: count }, (_, i) => h(i < used ? 'i.used' : 'i'));
}

/**
 * Shows the node's cause, if it has one, and the tasks that have pods on it.
 * @param {ClusterNode} node
 * @returns {Content}
 */
function tasksCell({ cause, pods }) {
  const podsByTask = Map.groupBy(pods, (pod) => pod.task?.id ?? pod.uid);
  const labels = [...podsByTask.values()].map(taskLabel);
  const visible = labels.slice(0, maxVisibleTasks);
  const folded = labels.slice(maxVisibleTasks);

  return [
    cause && h('p.cause', cause.summary, ' ', h('span.muted', timeAgo(cause.at))),
    joinContent(visible, ', '),
    folded.length > 0 && h('details', h('summary', `${folded.length} more`), joinContent(folded, ', ')),
  ];
}

/**
 * Shows a link to a task, followed by "×3" if it has three pods on the node. A pod with no task shows its own name.
 * @param {NodePod[]} pods the pods that one task has on the node
 * @returns {Element}
 */
function taskLabel(pods) {
  const { task, name, namespace } = pods[0];
  const label = task ? h('a', { href: taskUrl(task.id), title: `${task.kind} in ${namespace}` }, task.name) : name;
  return h('span.tenant', label, pods.length > 1 && h('span.muted', ` ×${pods.length}`));
}

/**
 * @param {ClusterNode} node
 * @param {FailedTasksUrl} failedTasksUrl
 * @returns {Content}
 */
function failuresCell(node, failedTasksUrl) {
  return node.failures > 0 && h('a', { href: failedTasksUrl(node.cluster, node.name) }, formatNumber(node.failures));
}
