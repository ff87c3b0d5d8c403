import { OutboxError } from '../../base/errors.js';

// Imported before the constructs, so that a missing peer gives its install command and no stack of require calls.
try {
  require.resolve('aws-cdk-lib');
  require.resolve('constructs');
} catch (cause) {
  const message = 'dynamodb-outbox/cdk needs the CDK. Run: npm install --save-dev aws-cdk-lib constructs';
  throw new OutboxError('INVALID_CONFIG', message, { cause });
}
