terraform {
  required_providers {
    aws = { source = "registry.terraform.io/hashicorp/aws", version = "~> 6.0" }
  }
}

variable "endpoint" {
  default = "http://127.0.0.1:8000"
}

# The provider calls each replica's region too, and the gateway routes those calls.
provider "aws" {
  region                      = "us-east-1"
  access_key                  = "dummy"
  secret_key                  = "dummy"
  skip_credentials_validation = true
  skip_requesting_account_id  = true
  skip_metadata_api_check     = true

  endpoints {
    dynamodb       = var.endpoint
    appautoscaling = var.endpoint
  }

  default_tags {
    tags = { team = "checkout" }
  }
}
