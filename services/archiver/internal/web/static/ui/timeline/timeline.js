// A task's timeline, put together from the other files of this directory. From top to bottom it has the time axis, the
// task's interruptions, the trouble on its nodes, its Kubernetes warnings, and a lane for each pod and its
// replacements. A large task gets one lane with all its pods as hairlines, and below it one page of pod lanes that the
// user can search.
//
// The URL's `zoom` parameter narrows the axis to the first failure, and `pod` names the pod whose details are open.

/** @import {Content} from '../../lib/dom.js' */
/** @import {Pod, PodDetail, TaskDetail} from '../../lib/types.js' */
/** @import {Phase} from './phases.js' */
/** @import {PodRow} from './pod-rows.js' */
import { h, joinContent } from '../../lib/dom.js';
import { formatCount, formatTime } from '../../lib/format.js';
import { readParam, withParams } from '../../lib/links.js';
import { parseTime } from '../../lib/time.js';
import { rankName } from '../../lib/words.js';
import { icon } from '../badges.js';
import { card, emptyState, tab } from '../components.js';
import { missingPodDetails, podDetails } from '../pod.js';
import { allPodsLane } from './all-pods-lane.js';
import { Axis, periodAroundFailure, wholeTaskPeriod } from './axis.js';
import { axisLane, flagAt, interruptionsLane, nodeLanes, placeAt, warningLanes } from './lanes.js';
import { podIntervals, withCrashLoopStarts } from './phases.js';
import { podLane } from './pod-lane.js';
import { hasPod, podRows } from './pod-rows.js';
import { podSearchControls, searchPods } from './pod-search.js';

/** A task with more rows of pods than this is large: they do not all get a lane. */
const maxPodLanes = 48;

/**
 * What the parts of one timeline are drawn from.
 * @typedef {object} Timeline
 * @property {TaskDetail} task
 * @property {PodDetail | undefined} openPod
 * @property {URL} url
 * @property {Axis} axis
 * @property {number | undefined} failedAt the time of the first failure in the task's latest run
 * @property {Pod | undefined} blamedPod the first to fail, or the culprit that logs show
 */

/**
 * @param {TaskDetail} fetchedTask
 * @param {PodDetail | undefined} openPod the pod that the URL names, if it was found
 * @param {URL} url
 * @returns {Element}
 */
export function timelineCard(fetchedTask, openPod, url) {
  const task = { ...fetchedTask, pods: withCrashLoopStarts(fetchedTask) };
  const message = nothingToDraw(task);
  if (message) return card({ title: 'Timeline' }, message);

  // The task's first failure may be one that it has recovered from. Its explanation then does not start from it.
  const { first, part } = task.story?.pod ?? {};
  const isAnInterruption = task.interruptionCount && !first && !part;
  const firstFailure = isAnInterruption ? undefined : task.firstFailure;
  const failedAt = parseTime(firstFailure?.at);
  const blamesNoPod = part === 'victim' || part === 'example';
  const blamedPod = blamesNoPod ? undefined : task.pods.find((pod) => pod.uid === firstFailure?.uid);
  const canZoom = failedAt !== undefined;
  const isZoomed = canZoom && readParam(url, 'zoom') !== '';
  const axis = new Axis(isZoomed ? periodAroundFailure(task, failedAt) : wholeTaskPeriod(task));

  return card({ title: 'Timeline', aside: [legend(task.pods), canZoom && zoomTabs(url, isZoomed)] },
    allLanes({ task, openPod, url, axis, failedAt, blamedPod }),
    omittedPodsNote(task),
  );
}

/**
 * Says why a task has no timeline.
 * @param {TaskDetail} task
 * @returns {Element | null} null if it has one
 */
function nothingToDraw(task) {
  if (task.pods.length > 0) return null;

  if (task.podsOmitted) {
    const verb = task.podsOmitted === 1 ? 'has passed its' : 'have passed their';
    return emptyState(
      `Its ${formatCount(task.podsOmitted, 'pod')} ${verb} retention.`,
      'A task’s cause and last lines are kept for longer than its pods.',
    );
  }
  if (task.timeline.length === 0) return emptyState('No pod of this task has been seen.');
  return null;
}

/**
 * @param {Timeline} timeline
 * @returns {Element}
 */
function allLanes(timeline) {
  const { task, url, axis, blamedPod } = timeline;
  const gridLines = axis.ticks().map(({ time }) => placeAt(axis, time, 'span.rule'));
  const flag = firstFailureFlag(timeline);

  return h(flag ? 'div.timeline.flagged' : 'div.timeline',
    h('div.rules', gridLines, flag),
    axisLane(axis),
    h('div.context',
      interruptionsLane(axis, task.interruptions, url),
      nodeLanes(axis, task.nodeTrouble, blamedPod?.node),
      warningLanes(axis, task.timeline),
    ),
    podLanes(timeline),
  );
}

/**
 * Draws a labelled vertical line through all lanes at the time of the first failure.
 * @param {Timeline} timeline
 * @returns {Element | null}
 */
function firstFailureFlag({ task, axis, failedAt, blamedPod }) {
  if (failedAt === undefined) return null;

  const rank = blamedPod && rankName(blamedPod);
  const title = task.interruptionCount ? 'Latest failure' : 'First failure';
  // A pod that has a part is not known to be the one that failed at this time.
  const pod = !task.story?.pod?.part && (rank || task.firstFailure?.pod);
  return flagAt(axis, failedAt, [`${title}: `, joinContent([pod, formatTime(failedAt)], ', ')]);
}

/**
 * @param {Timeline} timeline
 * @returns {Content}
 */
function podLanes(timeline) {
  const { task, openPod, url, axis, blamedPod } = timeline;
  const rows = podRows(task, blamedPod);
  if (rows.length <= maxPodLanes) return lanesWithDetails(timeline, rows);

  const page = searchPods(rows, { blamedPod, openPod }, url);
  return [
    allPodsLane(axis, rows, task),
    podSearchControls(page, url),
    lanesWithDetails(timeline, page.rows, page.number),
  ];
}

/**
 * Draws the lanes of some rows. If the URL names a pod that is in none of them, its details come first.
 * @param {Timeline} timeline
 * @param {PodRow[]} rows
 * @param {number} [page] which page of a large task they are
 * @returns {Content}
 */
function lanesWithDetails(timeline, rows, page) {
  const { task, openPod, url } = timeline;
  const lanes = rows.map((row) => podLaneWithDetails(timeline, row, page));
  if (!openPod) return [readParam(url, 'pod') && missingPodDetails(), lanes];

  const hasLane = rows.some((row) => hasPod(row, openPod));
  return [!hasLane && podDetails(openPod, task.cluster, null), lanes];
}

/**
 * Draws a row's lane, followed by the details of one of its pods if the URL names it.
 * @param {Timeline} timeline
 * @param {PodRow} row
 * @param {number} [page] the page to stay on when the details are closed
 * @returns {Content}
 */
function podLaneWithDetails({ task, openPod, url, axis, blamedPod }, row, page) {
  const isOpen = openPod !== undefined && hasPod(row, openPod);
  const href = withParams(url, { pod: isOpen ? '' : row.pod.uid, page });
  return [
    podLane(axis, row, task, { href, isOpen, isBlamed: row.pod === blamedPod }),
    isOpen && podDetails(openPod, task.cluster, otherPodLinks(row, openPod, url)),
  ];
}

/**
 * Draws links to the pods before and after one in its row.
 * @param {PodRow} row
 * @param {Pod} pod
 * @param {URL} url
 * @returns {Content}
 */
function otherPodLinks({ pods }, pod, url) {
  const index = pods.findIndex(({ uid }) => uid === pod.uid);
  const [earlier, later] = [pods[index - 1], pods[index + 1]];
  return joinContent([
    earlier && h('a.earlier', { href: withParams(url, { pod: earlier.uid }) }, '← Earlier pod'),
    later && h('a.later', { href: withParams(url, { pod: later.uid }) }, 'Later pod →'),
  ], ' · ');
}

/**
 * @param {URL} url
 * @param {boolean} isZoomed
 * @returns {Element[]}
 */
function zoomTabs(url, isZoomed) {
  return [
    tab({ label: 'Whole task', href: withParams(url, { zoom: '' }), isCurrent: !isZoomed }),
    tab({ label: 'Around the failure', href: withParams(url, { zoom: 'failure' }), isCurrent: isZoomed }),
  ];
}

/**
 * Explains the bars and icons. "In trouble" is listed only if some pod has such a bar.
 * @param {Pod[]} pods
 * @returns {Element}
 */
function legend(pods) {
  const hasTroubledBar = pods.flatMap(podIntervals).some(({ phase }) => phase === 'troubled');
  return h('span.keys',
    phaseLegend('waiting', 'Waiting'),
    phaseLegend('starting', 'Starting'),
    phaseLegend('running', 'Running'),
    hasTroubledBar && phaseLegend('troubled', 'In trouble'),
    h('span', h('span.bad', icon('cross')), 'Failed'),
    h('span', h('span.good', icon('tick')), 'Succeeded'),
  );
}

/**
 * @param {Phase} phase
 * @param {string} label
 * @returns {Element}
 */
function phaseLegend(phase, label) {
  return h('span', h('span.sample', h(`span.bar.${phase}`)), label);
}

/**
 * @param {TaskDetail} task
 * @returns {Content}
 */
function omittedPodsNote(task) {
  if (!task.podsOmitted) return null;

  const pods = formatCount(task.podsOmitted, 'more pod');
  const order = task.interruptionCount
    ? 'Those of earlier runs are the first to be left out.'
    : 'Those with a cause are the last to be left out.';
  return h('p.muted.omitted', `Not drawn: ${pods}. ${order}`);
}
