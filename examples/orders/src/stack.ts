import { CfnOutput, Duration, type StackProps } from 'aws-cdk-lib';
import { Table, type TableAttributes } from 'aws-cdk-lib/aws-dynamodb';
import { FunctionUrlAuthType } from 'aws-cdk-lib/aws-lambda';
import type { Construct } from 'constructs';
import { Consumer, Inbox, Outbox } from 'dynamodb-outbox/cdk';
import { ExampleStack } from '../support/example-stack.js';
import { checkout, inventory, payments, timeline } from './contracts.js';

export interface OrdersProps extends StackProps {
  /** Tables that a restore has made, in place of the constructs' own. */
  readonly restored?: { readonly outbox?: TableAttributes; readonly inbox?: TableAttributes };
}

/** An order is placed, its stock reserved and its card charged. A saga then ships it, or cancels it and undoes both. */
export class OrdersStack extends ExampleStack {
  constructor(scope: Construct, id: string, props?: OrdersProps) {
    super(scope, id, props);
    const imported = (name: string, table?: TableAttributes) => table && Table.fromTableAttributes(this, name, table);
    const outbox = new Outbox(this, 'Outbox', { table: imported('RestoredOutbox', props?.restored?.outbox) });
    const inbox = new Inbox(this, 'Inbox', { table: imported('RestoredInbox', props?.restored?.inbox) });
    const { bus } = outbox;

    const ordersTable = this.addTable('OrdersTable');
    const placeOrder = this.addFunction('PlaceOrder', 'place-order', ordersTable, 'PutItem');
    outbox.grantWrite(placeOrder);
    const { url } = placeOrder.addFunctionUrl({ authType: FunctionUrlAuthType.AWS_IAM });

    const inventoryTable = this.addTable('InventoryTable');
    const reserve = this.addFunction(
      'InventoryHandler',
      'inventory',
      inventoryTable,
      'GetItem',
      'PutItem',
      'UpdateItem',
    );
    new Consumer(this, 'Inventory', { subscription: inventory, bus, inbox, outbox, handler: reserve });

    const provider = this.addFunction('Provider', 'provider', this.addTable('ProviderTable'), 'GetItem', 'UpdateItem');
    const charge = this.addFunction('PaymentsHandler', 'payments', this.addTable('PaymentsTable'), 'PutItem');
    charge.addEnvironment('PROVIDER_NAME', provider.functionName);
    provider.grantInvokeLatestVersion(charge);
    new Consumer(this, 'Payments', { subscription: payments, bus, inbox, outbox, handler: charge });

    const decide = this.addFunction('CheckoutHandler', 'checkout', ordersTable, 'UpdateItem');
    const maxAge = Duration.hours(1);
    new Consumer(this, 'Checkout', {
      subscription: checkout,
      bus,
      inbox,
      outbox,
      handler: decide,
      maxAge,
    });

    const append = this.addFunction('TimelineHandler', 'timeline', this.addTable('TimelineTable'), 'UpdateItem');
    new Consumer(this, 'Timeline', { subscription: timeline, bus, inbox, handler: append });

    new CfnOutput(this, 'PlaceOrderUrl', { value: url });
    new CfnOutput(this, 'OrdersTableName', { value: ordersTable.tableName });
    new CfnOutput(this, 'InventoryTableName', { value: inventoryTable.tableName });
  }
}
