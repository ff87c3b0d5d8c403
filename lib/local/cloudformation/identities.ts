import { createHash } from 'node:crypto';
import { asUuid, type Json } from '../wire.js';
import type { Stack } from './assembly.js';

/** What CloudFormation would call a resource, and answer to Ref and GetAtt. */
export interface Identity {
  readonly name: string;
  readonly arn: string;
  /** The name, unless given. */
  readonly ref?: string;
  readonly url?: string;
  /** Beside `Arn`. */
  readonly attributes?: Record<string, string>;
}

export interface Naming {
  readonly stack: Stack;
  readonly logicalId: string;
  readonly type: string;
  readonly endpoint: string;
  /** Where an API or a function URL is served. */
  readonly url: string | undefined;
  /** Resolves one property alone, so that resources that mention each other elsewhere make no cycle. */
  property(name: string): Json;
}

const digest = ({ stack, logicalId }: Pick<Naming, 'stack' | 'logicalId'>): string =>
  createHash('sha256').update(`${stack.name}/${logicalId}`).digest('hex');

/** The id in an API's host name. It also names the server of a function URL. */
export const apiId = (naming: Pick<Naming, 'stack' | 'logicalId'>): string => digest(naming).slice(0, 10);

const uuid = (naming: Naming): string => asUuid(digest(naming));

/** Fits the shortest limit of any type, a bucket's 63 characters. */
const generatedName = (naming: Naming, room = 54): string =>
  `${`${naming.stack.name}-${naming.logicalId}`.slice(0, room)}-${digest(naming).slice(0, 8)}`;

const arn = ({ stack }: Naming, service: string, resource: string): string =>
  `arn:aws:${service}:${stack.region}:${stack.account}:${resource}`;

function named(property: string, service: string, prefix: string, room?: number): (naming: Naming) => Identity {
  return (naming) => {
    const name = naming.property(property) ?? generatedName(naming, room);
    return { name, arn: arn(naming, service, prefix + name), attributes: { Name: name } };
  };
}

function iam(naming: Naming, property: string, kind: string): Identity {
  const name = naming.property(property) ?? generatedName(naming);
  return { name, arn: `arn:aws:iam::${naming.stack.account}:${kind}${naming.property('Path') ?? '/'}${name}` };
}

const refIsArn = (identity: Identity): Identity => ({ ...identity, ref: identity.arn });

/** A function's name, with any version or alias after a colon. */
export const functionName = (nameOrArn: string): string =>
  nameOrArn.replace(/^.*?function:/, '').replace(/:\$LATEST$/, '');

function qualified(naming: Naming, name: string): Identity {
  return refIsArn({
    name,
    arn: arn(naming, 'lambda', `function:${functionName(naming.property('FunctionName'))}:${name}`),
  });
}

function table(naming: Naming): Identity {
  const identity = named('TableName', 'dynamodb', 'table/', 240)(naming);
  const StreamArn = `${identity.arn}/stream/2026-01-01T00:00:00.000`;
  return { ...identity, attributes: naming.property('StreamSpecification') ? { StreamArn } : {} };
}

/** For a type that nothing refers to by more than its id. */
function anonymous(naming: Naming): Identity {
  const name = generatedName(naming);
  return { name, arn: arn(naming, 'cloudformation', `resource/${name}`) };
}

export const isCustom = (type: string): boolean => /^Custom::|::CustomResource$/.test(type);

/** Types whose Ref is their ARN, and that a rule or a policy can name. */
const REF_IS_ARN =
  /::(StateMachine|TaskDefinition|Certificate|LoadBalancer|TargetGroup|Listener|JobQueue|JobDefinition)$/;

/** For a type that does not run: a name and an ARN in the usual form. */
export function inertIdentity(naming: Naming): Identity {
  const [, service = '', kind = ''] = naming.type.split('::');
  const stated = isCustom(naming.type) ? undefined : (naming.property(`${kind}Name`) ?? naming.property('Name'));
  const name = typeof stated === 'string' ? stated : generatedName(naming);
  const resource = kind === 'StateMachine' ? `stateMachine:${name}` : `${kind.toLowerCase() || 'custom'}/${name}`;
  const identity = { name, arn: arn(naming, service.toLowerCase().replace('stepfunctions', 'states'), resource) };
  return REF_IS_ARN.test(naming.type) ? refIsArn(identity) : identity;
}

function api(naming: Naming): Identity {
  const name = apiId(naming);
  const attributes = { ApiEndpoint: naming.url as string, RootResourceId: name };
  return { name, arn: arn(naming, 'execute-api', name), url: `${naming.url}/`, attributes };
}

const stage = (naming: Naming): Identity => ({ ...anonymous(naming), name: naming.property('StageName') ?? 'Stage' });

export const busName = (nameOrArn = 'default'): string => nameOrArn.replace(/^arn:.*?:event-bus\//, '');

const RUNNING: Record<string, (naming: Naming) => Identity> = {
  'AWS::DynamoDB::Table': table,
  'AWS::DynamoDB::GlobalTable': table,
  'AWS::SQS::Queue': (naming) => {
    const name = naming.property('QueueName') ?? generatedName(naming) + (naming.property('FifoQueue') ? '.fifo' : '');
    const url = `${naming.endpoint}/${naming.stack.account}/${name}`;
    return { name, arn: arn(naming, 'sqs', name), ref: url, url, attributes: { QueueName: name, QueueUrl: url } };
  },
  'AWS::SQS::QueuePolicy': anonymous,
  'AWS::S3::Bucket': (naming) => {
    const name = naming.property('BucketName') ?? generatedName(naming).toLowerCase();
    const attributes = {
      DomainName: `${name}.s3.amazonaws.com`,
      RegionalDomainName: `${name}.s3.${naming.stack.region}.amazonaws.com`,
    };
    return { name, arn: `arn:aws:s3:::${name}`, attributes };
  },
  'Custom::S3BucketNotifications': anonymous,
  'AWS::Events::EventBus': named('Name', 'events', 'event-bus/'),
  'AWS::Events::Rule': (naming) => {
    const name = naming.property('Name') ?? generatedName(naming);
    const bus = busName(naming.property('EventBusName'));
    const parts = bus === 'default' ? [name] : [bus, name];
    const attributes = { RuleName: name };
    return { name, arn: arn(naming, 'events', `rule/${parts.join('/')}`), ref: parts.join('|'), attributes };
  },
  'AWS::Lambda::Function': named('FunctionName', 'lambda', 'function:'),
  'AWS::Lambda::Version': (naming) => {
    const identity = qualified(naming, '1');
    return { ...identity, attributes: { Version: identity.name, FunctionArn: identity.arn } };
  },
  'AWS::Lambda::Alias': (naming) => {
    const identity = qualified(naming, naming.property('Name'));
    return { ...identity, attributes: { AliasArn: identity.arn } };
  },
  'AWS::Lambda::EventSourceMapping': (naming) => {
    const name = uuid(naming);
    const EventSourceMappingArn = arn(naming, 'lambda', `event-source-mapping:${name}`);
    return { name, arn: EventSourceMappingArn, attributes: { Id: name, EventSourceMappingArn } };
  },
  'AWS::Lambda::Url': (naming) => {
    const target = [functionName(naming.property('TargetFunctionArn')), naming.property('Qualifier')].filter(Boolean);
    const FunctionArn = arn(naming, 'lambda', `function:${target.join(':')}`);
    const url = `${naming.url}/`;
    return refIsArn({
      name: generatedName(naming),
      arn: FunctionArn,
      url,
      attributes: { FunctionArn, FunctionUrl: url },
    });
  },
  'AWS::Lambda::LayerVersion': (naming) => {
    const name = naming.property('LayerName') ?? naming.logicalId;
    return refIsArn({ name, arn: arn(naming, 'lambda', `layer:${name}-${apiId(naming)}:1`) });
  },
  'AWS::Lambda::Permission': anonymous,
  'AWS::Lambda::EventInvokeConfig': anonymous,
  'AWS::IAM::Role': (naming) => iam(naming, 'RoleName', 'role'),
  'AWS::IAM::Policy': anonymous,
  'AWS::IAM::RolePolicy': anonymous,
  'AWS::IAM::ManagedPolicy': (naming) => {
    const identity = refIsArn(iam(naming, 'ManagedPolicyName', 'policy'));
    return { ...identity, attributes: { PolicyArn: identity.arn } };
  },
  'AWS::CloudWatch::Alarm': named('AlarmName', 'cloudwatch', 'alarm:'),
  'AWS::SNS::Topic': (naming) => {
    const name = naming.property('TopicName') ?? generatedName(naming) + (naming.property('FifoTopic') ? '.fifo' : '');
    return refIsArn({ name, arn: arn(naming, 'sns', name) });
  },
  'AWS::SNS::TopicPolicy': anonymous,
  'AWS::SNS::Subscription': (naming) =>
    refIsArn({ name: uuid(naming), arn: `${naming.property('TopicArn')}:${uuid(naming)}` }),
  'AWS::SSM::Parameter': (naming) => {
    const name = naming.property('Name') ?? generatedName(naming);
    return { name, arn: arn(naming, 'ssm', `parameter/${name.replace(/^\//, '')}`) };
  },
  'AWS::SecretsManager::Secret': (naming) => {
    // The CDK reads a generated name out of the ARN, as the text before the second hyphen.
    const name = naming.property('Name') ?? `${naming.logicalId}-${apiId(naming)}`;
    const identity = refIsArn({
      name,
      arn: arn(naming, 'secretsmanager', `secret:${name}-${digest(naming).slice(-6)}`),
    });
    return { ...identity, attributes: { Id: identity.arn } };
  },
  'AWS::ApiGatewayV2::Api': api,
  'AWS::ApiGatewayV2::Stage': stage,
  'AWS::ApiGatewayV2::Route': anonymous,
  'AWS::ApiGatewayV2::Integration': anonymous,
  'AWS::ApiGatewayV2::Authorizer': anonymous,
  'AWS::ApiGateway::RestApi': api,
  'AWS::ApiGateway::Stage': stage,
  'AWS::ApiGateway::Resource': anonymous,
  'AWS::ApiGateway::Method': anonymous,
  'AWS::ApiGateway::Authorizer': anonymous,
  'AWS::CloudFormation::Stack': (naming) => refIsArn(anonymous(naming)),
};

/** Types that take no part in an event's path. They have a name and an ARN, and are not worth listing as inert. */
const PASSIVE: typeof RUNNING = {
  'AWS::ApiGateway::Account': anonymous,
  'AWS::ApiGateway::Deployment': anonymous,
  'AWS::ApiGatewayV2::Deployment': anonymous,
  'AWS::SecretsManager::ResourcePolicy': anonymous,
  'AWS::SecretsManager::SecretTargetAttachment': (naming) => ({
    ...anonymous(naming),
    ref: naming.property('SecretId'),
  }),
  'AWS::CloudWatch::Dashboard': named('DashboardName', 'cloudwatch', 'dashboard/'),
  'AWS::Logs::LogGroup': (naming) => {
    const identity = named('LogGroupName', 'logs', 'log-group:')(naming);
    return { ...identity, arn: `${identity.arn}:*` };
  },
  'AWS::Logs::ResourcePolicy': anonymous,
  'AWS::KMS::Key': (naming) => {
    const name = uuid(naming);
    return { name, arn: arn(naming, 'kms', `key/${name}`), attributes: { KeyId: name } };
  },
  'AWS::KMS::Alias': named('AliasName', 'kms', ''),
  'AWS::S3::BucketPolicy': anonymous,
  'AWS::Events::EventBusPolicy': anonymous,
  'AWS::CDK::Metadata': anonymous,
  'Custom::CloudwatchLogResourcePolicy': anonymous,
  'Custom::CrossRegionExportReader': anonymous,
  'Custom::CrossRegionExportWriter': anonymous,
  'Custom::DynamoDBReplica': anonymous,
  'Custom::S3AutoDeleteObjects': anonymous,
  'Custom::LogRetention': (naming) => ({
    ...anonymous(naming),
    attributes: { LogGroupName: naming.property('LogGroupName') },
  }),
};

export const PASSIVE_TYPES = new Set(Object.keys(PASSIVE));

/** Every type that the runtime knows. Any other is inert. */
export const IDENTITIES = { ...RUNNING, ...PASSIVE };
