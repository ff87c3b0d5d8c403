import { App } from 'aws-cdk-lib';
import { ApprovalsStack } from './stack.js';

new ApprovalsStack(new App(), 'Approvals');
