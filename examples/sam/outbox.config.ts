import { Duration } from 'aws-cdk-lib';
import type { TemplateConfig } from 'dynamodb-outbox/cdk';

export default {
  // The function's own timeout must be no longer.
  consumers: { attendance: { timeout: Duration.seconds(20) } },
} satisfies TemplateConfig;
