// Stores the user's API token, in sessionStorage for one tab or in localStorage for the whole browser.

import { basePath } from './base-path.js';

/** Archivers under different prefixes of one host share its storage, but must not get each other's tokens. */
const storageKey = `taskwire.token${basePath}`;

/** @returns {string | null} */
export function savedToken() {
  return sessionStorage.getItem(storageKey) ?? localStorage.getItem(storageKey);
}

/**
 * Replaces the saved token.
 * @param {string} token
 * @param {{remember: boolean}} options `remember` keeps it after the tab is closed
 * @returns {void}
 */
export function saveToken(token, { remember }) {
  forgetToken();
  if (!token) return;

  const storage = remember ? localStorage : sessionStorage;
  storage.setItem(storageKey, token);
}

/** @returns {void} */
export function forgetToken() {
  sessionStorage.removeItem(storageKey);
  localStorage.removeItem(storageKey);
}

/**
 * Calls a function when another tab forgets the token that this one was using.
 * @param {() => void} onForgotten
 * @returns {void}
 */
export function whenForgottenElsewhere(onForgotten) {
  addEventListener('storage', ({ key }) => {
    if (key === storageKey && !savedToken()) onForgotten();
  });
}
