terraform {
  required_version = ">= 1.6"
  required_providers {
    aws = {
      source  = "registry.terraform.io/hashicorp/aws"
      version = "~> 6.46"
    }
  }
}

variable "name" {
  description = "Starts the name of the table, the functions and the stacks"
  type        = string
  default     = "theatre"
}

variable "app" {
  description = "The folder that has outbox/ and functions.zip"
  type        = string
  default     = "../sam"
}

output "outbox_stack" {
  description = "For --stack of the outbox command"
  value       = aws_cloudformation_stack.consumers.name
}

output "alarm_topic_arn" {
  description = "Subscribe to it, or no alarm tells anyone"
  value       = aws_cloudformation_stack.outbox.outputs["AlarmTopicArn"]
}
