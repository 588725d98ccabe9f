// Keeps the current view up to date. It polls /api/v1/changes, which is cheap, and loads the view again when the
// archive's revision has changed. It also shows the "Live" indicator, the error banner and the token form.

/** @import {Changes, ClusterStatus, View} from './lib/types.js' */
import { ApiError, get, isForbidden, isUnauthorized } from './lib/api.js';
import { currentUrl } from './lib/base-path.js';
import { byId, h } from './lib/dom.js';
import { clamp } from './lib/math.js';
import { patch } from './lib/patch.js';
import { second } from './lib/time.js';
import { forgetToken, savedToken } from './lib/token.js';
import { errorBanner, silenceBanner } from './ui/errors.js';
import { tokenForm } from './ui/token-form.js';

const minPollInterval = 2 * second;

/**
 * A view this old is loaded again even if the archive has not changed. Ages, the bars of running pods and a cluster's
 * freshness all change with time alone.
 */
const maxViewAge = 15 * second;

/** The wait after a load is this many times as long as the load took, so that a slow view is loaded less often. */
const pollBackoffFactor = 5;

/** Stands in for the path while the token form is on the screen. */
const tokenFormPath = 'token';

export class LiveView {
  #main;
  #renderView;
  #pollTimer = 0;

  /** Numbers the loads, so that a slow one cannot draw over a later one. */
  #latestLoad = 0;

  /** What is on the screen. An empty path or revision matches no real one, and so makes the next load draw. */
  #shown = { path: '', revision: '', loadedAt: 0 };

  /**
   * The clusters whose present state is on the screen.
   * @type {string[]}
   */
  #shownClusters = [];

  /**
   * @param {HTMLElement} main the element that holds the view
   * @param {View} renderView
   */
  constructor(main, renderView) {
    this.#main = main;
    this.#renderView = renderView;
  }

  /**
   * Reports whether the view on the screen is the one for a URL's path, whatever its query.
   * @param {URL} url
   * @returns {boolean}
   */
  isShowing(url) {
    return this.#shown.path === url.pathname;
  }

  /**
   * Makes the next load replace what is on the screen, and not patch it.
   * @returns {void}
   */
  invalidate() {
    this.#shown.path = '';
  }

  /**
   * Takes everything that came from the archive off the screen.
   * @returns {void}
   */
  clear() {
    this.invalidate();
    this.#main.replaceChildren();
    document.title = 'Taskwire';
  }

  /**
   * Checks for changes. In a hidden tab it does nothing, and polling stops until it is called again.
   * @returns {void}
   */
  poll() {
    if (!document.hidden) this.load({ force: false });
  }

  /**
   * Loads the view for the URL in the address bar, and schedules the next poll.
   * @param {{force: boolean}} options `force` draws the view even if the archive has not changed
   * @returns {Promise<boolean>} false if a later load, or the token form, took its place
   */
  async load({ force }) {
    clearTimeout(this.#pollTimer);
    const thisLoad = ++this.#latestLoad;
    const url = currentUrl();
    const startedAt = performance.now();

    try {
      /** @type {Changes} */
      const { revision, silent = [] } = await get('changes');
      const needsDrawing = force || this.#isOutOfDate(revision, startedAt);
      const rendered = needsDrawing && (await this.#renderView(url));
      if (thisLoad !== this.#latestLoad) return false;

      if (rendered) {
        this.#draw(url, rendered);
        this.#shown = { path: url.pathname, revision, loadedAt: startedAt };
      }
      this.#showStatus(url, undefined, silent.filter(({ cluster }) => this.#shownClusters.includes(cluster)));
    } catch (error) {
      if (thisLoad !== this.#latestLoad) return false;

      this.#showFailure(url, error);
      if (isUnauthorized(error)) return false; // Polling is useless until the user gives a token.
    }

    this.#schedulePoll(performance.now() - startedAt);
    return true;
  }

  /**
   * @param {string} revision the archive's current revision
   * @param {number} time from performance.now()
   * @returns {boolean}
   */
  #isOutOfDate(revision, time) {
    return revision !== this.#shown.revision || time - this.#shown.loadedAt > maxViewAge;
  }

  /**
   * @param {number} loadDuration how long the last load took, in milliseconds
   * @returns {void}
   */
  #schedulePoll(loadDuration) {
    const delay = clamp(pollBackoffFactor * loadDuration, minPollInterval, maxViewAge);
    this.#pollTimer = setTimeout(() => this.poll(), delay);
  }

  /**
   * Patches the view that is on the screen, or replaces it if the path has changed.
   * @param {URL} url
   * @param {Awaited<ReturnType<View>>} rendered
   * @returns {void}
   */
  #draw(url, { title, content, clusters = [] }) {
    if (!this.isShowing(url)) this.#main.replaceChildren();
    patch(this.#main, content);
    document.title = `${title} · Taskwire`;
    this.#shownClusters = clusters;
  }

  /**
   * Handles a failed load. A view that could not be refreshed stays on the screen, but the view of another path goes.
   * So does one that the user may no longer read.
   * @param {URL} url
   * @param {unknown} error
   * @returns {void}
   */
  #showFailure(url, error) {
    if (!(error instanceof ApiError)) console.error(error); // A bug in the page.
    this.#shown.revision = '';

    if (isUnauthorized(error)) {
      this.#showTokenForm();
    } else if (isForbidden(error) || !this.isShowing(url)) {
      this.clear();
    }
    this.#showStatus(url, error, []);
  }

  /**
   * Asks for a token, and forgets the one that was refused. A form that is already there keeps what was typed in it.
   * @returns {void}
   */
  #showTokenForm() {
    if (this.#shown.path === tokenFormPath) return;
    this.clear();
    this.#shown.path = tokenFormPath;

    this.#main.replaceChildren(tokenForm({ wasRefused: Boolean(savedToken()) }));
    this.#main.querySelector('input')?.focus();
    forgetToken();
  }

  /**
   * Says whether the view is live. After an error it dims the view and shows a banner, unless a token is all it needs.
   * A view of a silent cluster is not live either.
   * @param {URL} url
   * @param {unknown} error undefined if the load succeeded
   * @param {ClusterStatus[]} silentClusters those of the view's clusters whose watchers are not being heard
   * @returns {void}
   */
  #showStatus(url, error, silentClusters) {
    const isStale = Boolean(error) && !isUnauthorized(error);
    const isLive = !error && silentClusters.length === 0;
    const indicator = isLive ? h('span.on', 'Live') : h('span.off', 'Not live');

    this.#main.ariaBusy = 'false';
    this.#main.classList.toggle('stale', isStale);
    patch(byId('trouble'), isStale ? errorBanner(error, url) : silenceBanner(silentClusters));
    patch(byId('live'), indicator);
    byId('forget').hidden = !savedToken();
  }
}
