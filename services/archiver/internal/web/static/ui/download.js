// A button that saves an answer of the API as a file. A plain link would not do, because it cannot send the token.

/** @import {Params} from '../lib/links.js' */
import { ApiError, getFile, isSignedOut } from '../lib/api.js';
import { h } from '../lib/dom.js';
import { encodeQuery } from '../lib/links.js';
import { minute } from '../lib/time.js';

/**
 * @param {{label: string, route: string, params: Params, fileName: string}} options `route` follows /api/v1/
 * @returns {Element}
 */
export function downloadButton({ label, route, params, fileName }) {
  return h('button', { 'data-download': `${route}?${encodeQuery(params)}`, 'data-file-name': fileName }, label);
}

/**
 * Handles the buttons within an element.
 * @param {HTMLElement} root
 * @returns {void}
 */
export function listenToDownloads(root) {
  root.addEventListener('click', async ({ target }) => {
    if (!(target instanceof HTMLButtonElement) || !target.dataset.download) return;

    const { download, fileName = '' } = target.dataset;
    target.setCustomValidity('');
    try {
      save(await getFile(download), fileName);
    } catch (error) {
      if (!(error instanceof ApiError)) throw error;
      const reason = isSignedOut(error) ? 'you are no longer signed in' : error.message;
      // The browser shows this beside the button, where the view's next refresh does not remove it.
      target.setCustomValidity(`The download failed: ${reason || 'the archiver is not answering'}.`);
      target.reportValidity();
    }
  });
}

/**
 * @param {Blob} file
 * @param {string} fileName
 * @returns {void}
 */
function save(file, fileName) {
  const link = document.createElement('a');
  link.href = URL.createObjectURL(file);
  link.download = fileName;
  link.click();
  setTimeout(() => URL.revokeObjectURL(link.href), minute); // The browser reads the file after the click has returned.
}
