import { App } from 'aws-cdk-lib';
import { ApprovalsStack } from '../examples/approvals/src/stack.js';
import { OrdersStack } from '../examples/orders/src/stack.js';

const app = new App();
new OrdersStack(app, 'Orders');
new ApprovalsStack(app, 'Approvals');
