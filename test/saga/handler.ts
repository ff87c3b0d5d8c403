import { createSaga } from '../../lib/index.js';
import { checkoutHandlers, defineCheckout } from './checkout.js';

export const handler = createSaga(defineCheckout(), checkoutHandlers());
