// The light and dark themes. The page follows the system's theme until the user chooses the other one.

const storageKey = 'taskwire.theme';
const systemPrefersDark = matchMedia('(prefers-color-scheme: dark)');

/**
 * Applies the saved theme, and makes a button switch between the two.
 * @param {HTMLElement} button
 * @returns {void}
 */
export function setUpThemeButton(button) {
  button.addEventListener('click', () => {
    saveTheme(otherTheme());
    applyTheme(button);
  });
  systemPrefersDark.addEventListener('change', () => applyTheme(button));
  applyTheme(button);
}

/** @returns {'light' | 'dark'} */
function systemTheme() {
  return systemPrefersDark.matches ? 'dark' : 'light';
}

/**
 * Returns the theme that is not in use.
 * @returns {'light' | 'dark'}
 */
function otherTheme() {
  const current = localStorage.getItem(storageKey) ?? systemTheme();
  return current === 'dark' ? 'light' : 'dark';
}

/**
 * Saves the user's choice. Choosing the system's theme goes back to following the system.
 * @param {'light' | 'dark'} theme
 * @returns {void}
 */
function saveTheme(theme) {
  if (theme === systemTheme()) {
    localStorage.removeItem(storageKey);
  } else {
    localStorage.setItem(storageKey, theme);
  }
}

/**
 * Sets the page's colour scheme, and labels the button with the theme that it switches to.
 * @param {HTMLElement} button
 * @returns {void}
 */
function applyTheme(button) {
  document.documentElement.style.colorScheme = localStorage.getItem(storageKey) ?? '';

  const label = otherTheme() === 'dark' ? 'Dark' : 'Light';
  button.textContent = label;
  button.ariaLabel = `${label} theme`;
}
