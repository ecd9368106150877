# A provisioned table can be global only once its writes scale, so a second apply adds the replicas.

variable "stock_replicas" {
  type    = list(string)
  default = []
}

resource "aws_dynamodb_table" "stock" {
  name             = "stock"
  hash_key         = "id"
  read_capacity    = 5
  write_capacity   = 5
  stream_enabled   = true
  stream_view_type = "NEW_AND_OLD_IMAGES"

  attribute {
    name = "id"
    type = "S"
  }

  dynamic "replica" {
    for_each = var.stock_replicas
    content {
      region_name = replica.value
    }
  }

  lifecycle {
    ignore_changes = [write_capacity]
  }
}

resource "aws_appautoscaling_target" "stock_writes" {
  service_namespace  = "dynamodb"
  resource_id        = "table/${aws_dynamodb_table.stock.name}"
  scalable_dimension = "dynamodb:table:WriteCapacityUnits"
  min_capacity       = 5
  max_capacity       = 100
}

resource "aws_appautoscaling_policy" "stock_writes" {
  name               = "stock-writes"
  policy_type        = "TargetTrackingScaling"
  service_namespace  = aws_appautoscaling_target.stock_writes.service_namespace
  resource_id        = aws_appautoscaling_target.stock_writes.resource_id
  scalable_dimension = aws_appautoscaling_target.stock_writes.scalable_dimension

  target_tracking_scaling_policy_configuration {
    target_value = 70
    predefined_metric_specification {
      predefined_metric_type = "DynamoDBWriteCapacityUtilization"
    }
  }
}
