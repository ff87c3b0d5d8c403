/** By type, the properties whose change replaces the resource, rebuilds an index, or starts a stream anew. */
const PINNED = {
  'AWS::DynamoDB::Table': [
    'TableName',
    'KeySchema',
    'AttributeDefinitions',
    'GlobalSecondaryIndexes',
    'LocalSecondaryIndexes',
    'StreamSpecification',
    'TimeToLiveSpecification',
  ],
  'AWS::SQS::Queue': ['QueueName', 'FifoQueue'],
  'AWS::S3::Bucket': ['BucketName'],
  'AWS::Logs::LogGroup': ['LogGroupName'],
  'AWS::Events::EventBus': ['Name'],
  'AWS::Events::Rule': ['Name', 'EventBusName'],
  'AWS::Lambda::EventSourceMapping': ['EventSourceArn', 'StartingPosition'],
};

/** RetainExceptOnCreate differs from Retain only while the deploy that makes the resource can still roll back. */
const onceDeployed = (onDelete, onReplace) =>
  onDelete === 'RetainExceptOnCreate' && onReplace === 'Retain' ? 'Retain' : onDelete;

/** What must never change of a template's stateful resources, by their logical ids. */
export function statefulIn({ Resources }) {
  const pinned = Object.entries(Resources)
    .filter(([, { Type }]) => Type in PINNED)
    .map(([id, { Type, DeletionPolicy, UpdateReplacePolicy, Properties = {} }]) => [
      id,
      {
        Type,
        DeletionPolicy: onceDeployed(DeletionPolicy, UpdateReplacePolicy),
        ...Object.fromEntries(PINNED[Type].map((name) => [name, Properties[name]])),
      },
    ]);
  return Object.fromEntries(pinned);
}
