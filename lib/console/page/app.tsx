import { render } from 'preact';
import { followLink } from './address.js';
import { adoptToken } from './client.js';
import { catchFocus, ignoreDoubleClicks } from './place.js';
import { Shell } from './shell.js';
import { applyTheme } from './theme.js';

adoptToken();
applyTheme();
// Pasting a new run's address into this tab changes only the fragment.
addEventListener('hashchange', () => adoptToken() && location.reload());
addEventListener('click', followLink);
ignoreDoubleClicks();
catchFocus();
render(<Shell />, document.body);
