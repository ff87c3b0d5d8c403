import { RemovalPolicy } from 'aws-cdk-lib';
import { Grant, type IGrantable } from 'aws-cdk-lib/aws-iam';
import { BlockPublicAccess, Bucket, BucketEncryption, type IBucket } from 'aws-cdk-lib/aws-s3';
import type { Construct } from 'constructs';
import { type CommonProps, storePolicyOf } from '../shared/common-props.js';

export function createBucket(scope: Construct, id: string, props: CommonProps): Bucket {
  const { encryptionKey } = props;
  const removalPolicy = storePolicyOf(props);
  return new Bucket(scope, id, {
    encryption: encryptionKey ? BucketEncryption.KMS : BucketEncryption.S3_MANAGED,
    encryptionKey,
    bucketKeyEnabled: encryptionKey && true,
    blockPublicAccess: BlockPublicAccess.BLOCK_ALL,
    enforceSSL: true,
    removalPolicy,
    // CloudFormation cannot delete a bucket that holds objects.
    autoDeleteObjects: removalPolicy === RemovalPolicy.DESTROY,
  });
}

/** Grants `actions` on the keys that match `pattern`, and what they need of the bucket's key. */
export function grantObjects(bucket: IBucket, grantee: IGrantable, pattern: string, ...actions: string[]): void {
  Grant.addToPrincipalOrResource({ grantee, actions, resourceArns: [bucket.arnForObjects(pattern)], resource: bucket });
  // With a bucket key, S3 may decrypt that key as the caller who writes.
  const forWriting = actions.includes('s3:PutObject') ? ['kms:GenerateDataKey'] : [];
  bucket.encryptionKey?.grant(grantee, ...forWriting, 'kms:Decrypt');
}

/** Without it, S3 also answers a read of a missing key with a denial. */
export function grantList(bucket: IBucket, grantee: IGrantable): void {
  Grant.addToPrincipalOrResource({
    grantee,
    actions: ['s3:ListBucket'],
    resourceArns: [bucket.bucketArn],
    resource: bucket,
  });
}
